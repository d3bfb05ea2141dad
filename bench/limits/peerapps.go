package limits

import (
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/didip/tollbooth/v8"
	tollboothlimiter "github.com/didip/tollbooth/v8/limiter"
	"github.com/gin-gonic/gin"
	"github.com/go-chi/httprate"
	echov4 "github.com/labstack/echo/v4"
	middlewarev4 "github.com/labstack/echo/v4/middleware"
	echov5 "github.com/labstack/echo/v5"
	middlewarev5 "github.com/labstack/echo/v5/middleware"
	sethvargohttp "github.com/sethvargo/go-limiter/httplimit"
	"github.com/throttled/throttled/v2"
	ululegin "github.com/ulule/limiter/v3/drivers/middleware/gin"
	ululehttp "github.com/ulule/limiter/v3/drivers/middleware/stdlib"
)

// A peer finds the client's address in its own way, where it has one. For any other key it is given
// keyOf, which is as little work as finding that key can be.

func (k keying) keyOf(r *http.Request) string {
	switch k {
	case byHeader:
		return r.Header[keyHeader][0]
	case byJoin:
		return r.Header[keyHeader][0] + "|" + route
	case byForwarded:
		hops := r.Header["X-Forwarded-For"][0]
		return strings.TrimSpace(hops[strings.LastIndexByte(hops, ',')+1:])
	default:
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		return host
	}
}

func (k keying) keyOrError(r *http.Request) (string, error) { return k.keyOf(r), nil }

func (k keying) isAddress() bool { return k == byPeer || k == byForwarded }

// stacked returns an app with the peer's middleware once for each rule.
func stacked[M any](name string, newApp func(...M) http.Handler, middleware func(setUp) M) app {
	return app{name, func(s setUp) http.Handler {
		stack := make([]M, s.rules)
		for i := range stack {
			stack[i] = middleware(s)
		}
		return newApp(stack...)
	}}
}

var ginPeers = []app{stacked("ulule", ginApp, func(s setUp) gin.HandlerFunc {
	if s.keying.isAddress() {
		return ululegin.NewMiddleware(newUlule(s.n))
	}
	return ululegin.NewMiddleware(newUlule(s.n), ululegin.WithKeyGetter(func(c *gin.Context) string { return s.keying.keyOf(c.Request) }))
})}

var echo4Peers = []app{stacked("Echo", echo4App, func(s setUp) echov4.MiddlewareFunc {
	config := middlewarev4.RateLimiterConfig{Store: newEchoStore(s.n)}
	switch s.keying {
	case byForwarded:
		extract := echov4.ExtractIPFromXFFHeader()
		config.IdentifierExtractor = func(c echov4.Context) (string, error) { return extract(c.Request()), nil }
	case byHeader, byJoin:
		config.IdentifierExtractor = func(c echov4.Context) (string, error) { return s.keying.keyOrError(c.Request()) }
	}
	return middlewarev4.RateLimiterWithConfig(config)
})}

var echo5Peers = []app{stacked("Echo", echo5App, func(s setUp) echov5.MiddlewareFunc {
	config := middlewarev5.RateLimiterConfig{Store: middlewarev5.NewRateLimiterMemoryStoreWithConfig(
		middlewarev5.RateLimiterMemoryStoreConfig{Rate: perSecond(s.n), Burst: s.n, ExpiresIn: time.Hour},
	)}
	switch s.keying {
	case byForwarded:
		extract := echov5.ExtractIPFromXFFHeader()
		config.IdentifierExtractor = func(c *echov5.Context) (string, error) { return extract(c.Request()), nil }
	case byHeader, byJoin:
		config.IdentifierExtractor = func(c *echov5.Context) (string, error) { return s.keying.keyOrError(c.Request()) }
	}
	return middlewarev5.RateLimiterWithConfig(config)
})}

type httpMiddleware = func(http.Handler) http.Handler

var httpPeers = []app{
	stacked("httprate", httpApp, func(s setUp) httpMiddleware {
		if !s.keying.isAddress() {
			return httprate.LimitBy(s.n, period, s.keying.keyOrError)
		}
		return httprate.LimitBy(s.n, period, func(r *http.Request) (string, error) {
			return httprate.CanonicalizeIP(s.keying.keyOf(r)), nil
		})
	}),
	stacked("sethvargo", httpApp, func(s setUp) httpMiddleware {
		return must(sethvargohttp.NewMiddleware(newSethvargo(s.n), s.keying.keyOrError)).Handle
	}),
	stacked("throttled", httpApp, func(s setUp) httpMiddleware {
		l := &throttled.HTTPRateLimiterCtx{RateLimiter: newThrottled(s.n, 0), VaryBy: &throttled.VaryBy{Custom: s.keying.keyOf}}
		return l.RateLimit
	}),
	stacked("ulule", httpApp, func(s setUp) httpMiddleware {
		return ululehttp.NewMiddleware(newUlule(s.n), ululehttp.WithKeyGetter(s.keying.keyOf)).Handler
	}),
}

// tollboothApp can key only by the address, whatever else it adds to the key.
var tollboothApp = stacked("tollbooth", httpApp, func(s setUp) httpMiddleware {
	return tollbooth.HTTPMiddleware(newTollbooth(s.n).SetIPLookup(tollboothlimiter.IPLookup{Name: "RemoteAddr"}))
})
