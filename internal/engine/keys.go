package engine

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/clientip"
	"github.com/sluice/sluice/internal/match"
)

// A key function reads from a request the text that says whose limit it counts against, or "" if the
// request has none. These are the ones that every adapter offers.

// IP returns a key function for the client's address, as trusted proxies give it in the header.
func IP[C any](request func(C) *http.Request, header string, trustedProxies []string) func(C) string {
	return addressFunc(request, newResolver(header, trustedProxies))
}

func newResolver(header string, trustedProxies []string) *clientip.Resolver {
	trusted, err := clientip.ParseRanges(trustedProxies)
	if err != nil {
		panic(fmt.Errorf("sluice: trusted proxy %w", err))
	}
	return clientip.NewResolver(must(match.HeaderName(header)), trusted)
}

// addressFunc is never inlined, so that every function that it returns has the same code pointer.
//
//go:noinline
func addressFunc[C any](request func(C) *http.Request, res *clientip.Resolver) func(C) string {
	return func(c C) string { return res.Key(request(c)) }
}

// isAddressFunc reports whether f came from IP, and so returns an address's key, which must not be
// escaped. The returned text cannot say so itself, since a client could send the same text in a header.
func isAddressFunc[C any](f func(C) string) bool {
	return f != nil && reflect.ValueOf(f).Pointer() == reflect.ValueOf(addressFunc[C](nil, nil)).Pointer()
}

// Header returns a key function for a header's first value, the one that a handler's Get sees.
func Header[C any](request func(C) *http.Request, name string) func(C) string {
	name = must(match.HeaderName(name))
	if name == "Host" { // which net/http moves out of the map, and a client can spell in many ways
		return func(c C) string { return match.Hostname(request(c).Host) }
	}
	return func(c C) string {
		if values := request(c).Header[name]; len(values) > 0 {
			return values[0]
		}
		return ""
	}
}

// BasicUser returns the user name of a request's basic authentication, or "".
func BasicUser(r *http.Request) string {
	user, _, _ := r.BasicAuth()
	return user
}

// noRoute is the key that requests share if they match no route.
const noRoute = "(no route)"

// Route returns the key for a route's pattern.
func Route(pattern string) string { return cmp.Or(pattern, noRoute) }

// EveryoneKey is the key of Const(""). An empty key would count each address apart.
const EveryoneKey = "(everyone)"

// Const returns a key function that gives every request the same key.
func Const[C any](key string) func(C) string {
	key = cmp.Or(key, EveryoneKey)
	return func(C) string { return key }
}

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
			texts = append(texts, clientip.EscapePart(text))
		}
		return strings.Join(texts, clientip.KeySeparator)
	}
}

// widen applies clientip.Widen to each part of a key that may have come from Join.
func widen(key string, bits int) string {
	if bits == 0 { // the usual case, which is inlined
		return key
	}
	return widenParts(key, bits)
}

func widenParts(key string, bits int) string {
	if !strings.Contains(key, clientip.KeySeparator) {
		return clientip.Widen(key, bits)
	} else if !strings.Contains(key, "::/") {
		return key
	}
	parts := strings.Split(key, clientip.KeySeparator)
	for i, part := range parts {
		parts[i] = clientip.Widen(part, bits)
	}
	return strings.Join(parts, clientip.KeySeparator)
}
