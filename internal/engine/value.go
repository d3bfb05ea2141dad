package engine

import (
	"encoding/hex"
	"fmt"
	"log/slog"
	"reflect"
	"strconv"

	"github.com/sluice/sluice/internal/misuse"
)

// A Value turns what earlier middleware stored under one name into a key.
type Value struct {
	Name     any
	unusable misuse.Suspicion
}

// Key returns the stored value's text. It is "" for nil, and for a value with no text of its own, such
// as a pointer to a struct, whose address would be a new key for every request. That is logged once.
func (v *Value) Key(stored any) string {
	if s, ok := stored.(string); ok {
		return s
	}
	text, ok := textOf(reflect.ValueOf(stored))
	if !ok && v.unusable.Close() {
		slog.Warn("sluice: Value cannot make a key of this type, and treats it as missing; "+
			"store an ID, give the type a String method, or write your own function",
			"name", fmt.Sprintf("%#v", v.Name), "type", fmt.Sprintf("%T", stored))
	}
	return text
}

var stringer = reflect.TypeFor[fmt.Stringer]()

// textOf follows pointers to a value that has a text. It fails if the value's type has none.
func textOf(v reflect.Value) (text string, ok bool) {
	const maxDepth = 8 // a pointer can lead back to itself
	for range maxDepth {
		indirect := v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface
		switch {
		case !v.IsValid() || indirect && v.IsNil():
			return "", true
		case v.Kind() != reflect.Interface && v.NumMethod() > 0 && v.Type().Implements(stringer):
			return v.Interface().(fmt.Stringer).String(), true
		case !indirect:
			return plainText(v)
		}
		v = v.Elem()
	}
	return "", false
}

func plainText(v reflect.Value) (text string, ok bool) {
	switch {
	case v.Kind() == reflect.String:
		return v.String(), true
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), true
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), true
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits()), true
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool()), true
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return string(v.Bytes()), true
	case v.Kind() == reflect.Array && v.Type().Elem().Kind() == reflect.Uint8: // a UUID or a hash
		addressable := reflect.New(v.Type()).Elem() // as Bytes needs
		addressable.Set(v)
		return hex.EncodeToString(addressable.Bytes()), true
	}
	return "", false
}
