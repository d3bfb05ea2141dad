package engine

import (
	"errors"
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/clientip"
)

// A filter is a function for Rule.Skip: it reports whether a request is exempt.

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

// InRanges returns a filter for clients that are certainly in the address ranges.
func InRanges[C any](request func(C) *http.Request, ranges, trustedProxies []string) func(C) bool {
	within, res := must(clientip.ParseRanges(ranges)), newResolver(clientip.ForwardedFor, trustedProxies)
	return func(c C) bool {
		client, certain := res.Identify(request(c))
		return certain && within.Contains(&client)
	}
}
