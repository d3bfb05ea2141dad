package httplimit

import (
	"net/http"

	"github.com/sluice/sluice/internal/clientip"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/match"
)

// IP keys by the client's address: the peer or, if that is one of the trusted proxies, the rightmost
// untrusted address in X-Forwarded-For. IPv6 counts by /64, or by Rule.IPv6Prefix. A proxy is an
// address, a CIDR range or "unix"; anything else panics.
func IP(trustedProxies ...string) func(*http.Request) string {
	return IPFrom(clientip.ForwardedFor, trustedProxies...)
}

// IPFrom is like [IP], for proxies that use another header, such as X-Real-IP, CF-Connecting-IP or
// Forwarded.
func IPFrom(header string, trustedProxies ...string) func(*http.Request) string {
	return engine.IP(request, header, trustedProxies)
}

// Header keys by a request header.
func Header(name string) func(*http.Request) string { return engine.Header(request, name) }

// Value keys by what earlier middleware put in the request's context: a string, a number, bytes,
// a fmt.Stringer, or a pointer to one of these.
func Value(key any) func(*http.Request) string {
	value := &engine.Value{Name: key}
	return func(r *http.Request) string { return value.Key(r.Context().Value(key)) }
}

// BasicUser keys by the user name of basic authentication. It does not check the password.
func BasicUser(r *http.Request) string { return engine.BasicUser(r) }

// Route keys by the route's pattern, never by the raw path. Requests that match no route share a key.
// The pattern is [http.Request.Pattern]; see [Routes] for middleware that runs before the ServeMux.
func Route(r *http.Request) string { return engine.Route(r.Pattern) }

// Const gives everyone one bucket.
func Const(key string) func(*http.Request) string { return engine.Const[*http.Request](key) }

// Join keys by several parts together, without ambiguity. If any part is "", so is the key.
func Join(parts ...func(*http.Request) string) func(*http.Request) string { return engine.Join(parts) }

// When is a Skip that exempts requests that have the key, with one of the values if any are listed.
func When(key func(*http.Request) string, values ...string) func(*http.Request) bool {
	return engine.When(key, values)
}

// Unless is a Skip that limits only the requests that [When] would exempt.
func Unless(key func(*http.Request) string, values ...string) func(*http.Request) bool {
	return engine.Unless(key, values)
}

// Preflight is a Skip that exempts CORS preflights.
func Preflight(r *http.Request) bool { return match.Preflight(r) }

// InRanges is a Skip that exempts clients in the address ranges, found as by [IP]. A request that an
// untrusted proxy forwarded is never exempt.
func InRanges(ranges []string, trustedProxies ...string) func(*http.Request) bool {
	return engine.InRanges(request, ranges, trustedProxies)
}

// FailuresOnly is a Settle that charges 1 from status 400 up, whatever the rule's Cost, and refunds
// the rest.
func FailuresOnly(_ *http.Request, status int) int { return engine.FailuresOnly(status) }

func request(r *http.Request) *http.Request { return r }
