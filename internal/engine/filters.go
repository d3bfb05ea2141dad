package engine

import (
	"errors"
	"log/slog"
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/clientip"
	"github.com/sluice/sluice/internal/misuse"
)

// A filter is a function for Rule.Skip: it reports whether a request is exempt.

// When returns a filter for requests that have the key, with one of the values if any are listed.
func When[C any](key func(C) string, values []string) func(C) bool {
	needKey(key)
	values = slices.Clone(values)
	return func(c C) bool {
		value := key(c)
		return value != "" && (len(values) == 0 || slices.Contains(values, value))
	}
}

// Unless is the opposite of When. A key that is never found would exempt everybody, so that is logged.
func Unless[C any](key func(C) string, values []string) func(C) bool {
	needKey(key)
	var neverFound misuse.Suspicion
	when := When(func(c C) string {
		value := key(c)
		if neverFound.Confirmed(value == "") {
			slog.Warn("sluice: no request has had the key of an Unless, so its rule has limited none; if some should, "+findIt, "requests", misuse.Evidence)
		}
		return value
	}, values)
	return func(c C) bool { return !when(c) }
}

func needKey[C any](key func(C) string) {
	if key == nil {
		panic(errors.New("sluice: When and Unless need a key function, not nil"))
	}
}

// InRanges returns a filter for clients that are certainly in the address ranges.
func InRanges[C any](request func(C) *http.Request, ranges, trustedProxies []string) func(C) bool {
	within, res := must(clientip.ParseRanges(ranges)), newResolver(clientip.ForwardedFor, trustedProxies)
	return func(c C) bool {
		client, certain := res.Identify(request(c))
		return certain && within.Contains(&client)
	}
}
