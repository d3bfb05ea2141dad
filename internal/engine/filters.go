package engine

import (
	"errors"
	"net/http"
	"slices"
)

// When returns a filter for requests that have the key, with one of the values if any are listed.
func When[C any](key func(C) string, values []string) func(C) bool {
	if key == nil {
		panic(errors.New("sluice: When and Unless need a key function, not nil"))
	}
	values = slices.Clone(values)
	return func(c C) bool {
		value := key(c)
		return value != "" && (len(values) == 0 || slices.Contains(values, value))
	}
}

// Unless is the opposite of When.
func Unless[C any](key func(C) string, values []string) func(C) bool {
	when := When(key, values)
	return func(c C) bool { return !when(c) }
}

// Preflight reports whether the request is a CORS preflight.
func Preflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header.Get("Origin") != "" && r.Header.Get("Access-Control-Request-Method") != ""
}

// InRanges returns a filter for clients in the address ranges.
func InRanges[C any](request func(C) *http.Request, ranges, trustedProxies []string) func(C) bool {
	within, res := must(ParseRanges(ranges)), must(NewResolver(ForwardedFor, trustedProxies))
	return func(c C) bool { return res.Within(request(c), &within) }
}
