package engine

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

func headerName(name string) (string, error) {
	if !httpguts.ValidHeaderFieldName(name) {
		return "", fmt.Errorf("%q is not a header name", name)
	}
	return http.CanonicalHeaderKey(name), nil
}

// Header returns a key function for a header's first value, the one that a handler's Get sees.
func Header[C any](request func(C) *http.Request, name string) func(C) string {
	name = must(headerName(name))
	if name == "Host" { // which net/http moves out of the map, and a client can spell in many ways
		return func(c C) string { return Hostname(request(c).Host) }
	}
	return func(c C) string {
		if values := request(c).Header[name]; len(values) > 0 {
			return values[0]
		}
		return ""
	}
}

// Hostname returns the one spelling of a host: in lower case, with no port and no final dot.
func Hostname(host string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
}

// BasicUser returns the user name of a request's basic authentication, or "".
func BasicUser(r *http.Request) string {
	user, _, _ := r.BasicAuth()
	return user
}

// Route returns the key for a route's pattern. Requests that match no route share one.
func Route(pattern string) string { return cmp.Or(pattern, "(no route)") }

// Text returns a context value as a key. It is "" for a value with no text of its own, such as a
// pointer to a struct, whose address would be a new key for every request.
func Text(value any) string {
	if s, ok := value.(string); ok {
		return s
	}
	v := reflect.ValueOf(value)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return ""
	}
	if s, ok := value.(fmt.Stringer); ok {
		return s.String()
	}
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.String:
		return v.String()
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits())
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool())
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return string(v.Bytes())
	}
	return ""
}

// Const returns a key function that gives every request the same key.
func Const[C any](key string) func(C) string {
	key = cmp.Or(key, "(everyone)") // "" would mean one bucket for each address
	return func(C) string { return key }
}

var joinEscaper = strings.NewReplacer(`\`, `\\`, `|`, `\|`)

// Join returns a key function for the parts together, with "|" between them.
func Join[C any](parts []func(C) string) func(C) string {
	if len(parts) == 0 || slices.ContainsFunc(parts, func(part func(C) string) bool { return part == nil }) {
		panic(errors.New("sluice: Join needs at least one part, and none that is nil"))
	}
	parts = slices.Clone(parts)
	return func(c C) string {
		texts := make([]string, 0, 4)
		for _, part := range parts {
			text := part(c)
			if text == "" {
				return ""
			}
			if strings.IndexByte(text, '|') >= 0 || strings.IndexByte(text, '\\') >= 0 {
				text = joinEscaper.Replace(text)
			}
			texts = append(texts, text)
		}
		return strings.Join(texts, "|")
	}
}
