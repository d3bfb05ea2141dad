package ginlimit

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/internal/clientip"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/match"
)

// IP keys by the client's address: the peer or, if that is one of the trusted proxies, the rightmost
// untrusted address in X-Forwarded-For. IPv6 counts by /64, or by Rule.IPv6Prefix. A proxy is an
// address, a CIDR range or "unix"; anything else panics.
func IP(trustedProxies ...string) func(*gin.Context) string {
	return IPFrom(clientip.ForwardedFor, trustedProxies...)
}

// IPFrom is like [IP], for proxies that use another header, such as X-Real-IP, CF-Connecting-IP or
// Forwarded.
func IPFrom(header string, trustedProxies ...string) func(*gin.Context) string {
	return engine.IP(request, header, trustedProxies)
}

// Header keys by a request header.
func Header(name string) func(*gin.Context) string { return engine.Header(request, name) }

// Value keys by what earlier middleware stored with c.Set: a string, a number, bytes,
// a fmt.Stringer, or a pointer to one of these.
func Value(name string) func(*gin.Context) string {
	value := &engine.Value{Name: name}
	return func(c *gin.Context) string {
		stored, _ := c.Get(name)
		return value.Key(stored)
	}
}

// BasicUser keys by the user name of basic authentication. It does not check the password.
func BasicUser(c *gin.Context) string { return engine.BasicUser(c.Request) }

// Route keys by the route's pattern, never by the raw path. Requests that match no route share a key.
func Route(c *gin.Context) string { return engine.Route(c.FullPath()) }

// Const gives everyone one bucket.
func Const(key string) func(*gin.Context) string { return engine.Const[*gin.Context](key) }

// Join keys by several parts together, without ambiguity. If any part is "", so is the key.
func Join(parts ...func(*gin.Context) string) func(*gin.Context) string { return engine.Join(parts) }

// When is a Skip that exempts requests that have the key, with one of the values if any are listed.
func When(key func(*gin.Context) string, values ...string) func(*gin.Context) bool {
	return engine.When(key, values)
}

// Unless is a Skip that limits only the requests that [When] would exempt.
func Unless(key func(*gin.Context) string, values ...string) func(*gin.Context) bool {
	return engine.Unless(key, values)
}

// Preflight is a Skip that exempts CORS preflights.
func Preflight(c *gin.Context) bool { return match.Preflight(c.Request) }

// InRanges is a Skip that exempts clients in the address ranges, found as by [IP]. A request that an
// untrusted proxy forwarded is never exempt.
func InRanges(ranges []string, trustedProxies ...string) func(*gin.Context) bool {
	return engine.InRanges(request, ranges, trustedProxies)
}

// FailuresOnly is a Settle that charges 1 from status 400 up, whatever the rule's Cost, and refunds
// the rest.
func FailuresOnly(_ *gin.Context, status int) int { return engine.FailuresOnly(status) }

func request(c *gin.Context) *http.Request { return c.Request }
