package limits

import (
	"net/http"
	"net/http/httptest"
	"slices"

	"github.com/gin-gonic/gin"
	echov4 "github.com/labstack/echo/v4"
	echov5 "github.com/labstack/echo/v5"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/echolimit"
	"github.com/sluice/sluice/echolimit/echo5"
	"github.com/sluice/sluice/ginlimit"
	"github.com/sluice/sluice/httplimit"
)

const (
	route     = "/items"
	keyHeader = "X-Api-Key"
	proxies   = "10.0.0.0/8"
	bare      = "bare" // the entrant without middleware
)

func ginApp(mw ...gin.HandlerFunc) http.Handler {
	gin.SetMode(gin.ReleaseMode)
	r := gin.New()
	r.Use(mw...)
	r.GET(route, func(c *gin.Context) { c.Status(http.StatusOK) })
	return r
}

func echo4App(mw ...echov4.MiddlewareFunc) http.Handler {
	e := echov4.New()
	e.Use(mw...)
	e.GET(route, func(c echov4.Context) error { return c.NoContent(http.StatusOK) })
	return e
}

func echo5App(mw ...echov5.MiddlewareFunc) http.Handler {
	e := echov5.New()
	e.Use(mw...)
	e.GET(route, func(c *echov5.Context) error { return c.NoContent(http.StatusOK) })
	return e
}

func httpApp(mw ...func(http.Handler) http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+route, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })
	var h http.Handler = mux
	for _, m := range slices.Backward(mw) {
		h = m(h)
	}
	return h
}

// A keying is where a request carries its key.
type keying int

const (
	byPeer keying = iota
	byForwarded
	byHeader
	byJoin // of the header and the route
)

// put gives the request its key.
func (k keying) put(r *http.Request) func(key string) {
	if k == byPeer {
		return func(key string) { r.RemoteAddr = key }
	}
	values, name := []string{""}, keyHeader
	if k == byForwarded {
		name = "X-Forwarded-For"
	}
	r.RemoteAddr, r.Header[name] = "10.0.0.1:443", values
	return func(key string) { values[0] = key }
}

// A setUp is what every contestant's middleware is asked to do.
type setUp struct {
	keying  keying
	rules   int
	feature feature // of Sluice's rules
	n       int
}

// ours returns Sluice's middleware for the set-up, from one middleware package's functions.
func ours[C, H, M any](
	s setUp, newMiddleware func(...sluice.Rule[C, H]) M,
	ip func(...string) func(C) string, header func(string) func(C) string, join func(...func(C) string) func(C) string, route func(C) string,
) M {
	rules := make([]sluice.Rule[C, H], s.rules)
	for i := range rules {
		r := &rules[i]
		*r = ruleFor[C, H](s.feature, s.n)
		switch s.keying {
		case byPeer:
			r.Client = ip()
		case byForwarded:
			r.Client = ip(proxies)
		case byHeader:
			r.Key = header(keyHeader)
		case byJoin:
			r.Key = join(header(keyHeader), route)
		}
	}
	return newMiddleware(rules...)
}

// An app is a contestant's application.
type app struct {
	name  string
	build func(setUp) http.Handler
}

// A framework has an application without middleware, one with Sluice's limit, one with its Shed, and one for each peer.
type framework struct {
	name       string
	likePeers  feature // makes Sluice send headers only if they do
	bare       http.Handler
	ours, shed func(setUp) http.Handler
	peers      []app
}

var frameworks = []framework{
	{"Gin", feature{}, ginApp(), func(s setUp) http.Handler {
		return ginApp(ours(s, ginlimit.New, ginlimit.IP, ginlimit.Header, ginlimit.Join, ginlimit.Route))
	}, func(setUp) http.Handler { return ginApp(ginlimit.Shed()) }, ginPeers},
	{"Echo v4", noHeaders, echo4App(), func(s setUp) http.Handler {
		return echo4App(ours(s, echolimit.New, echolimit.IP, echolimit.Header, echolimit.Join, echolimit.Route))
	}, func(setUp) http.Handler { return echo4App(echolimit.Shed()) }, echo4Peers},
	{"Echo v5", noHeaders, echo5App(), func(s setUp) http.Handler {
		return echo5App(ours(s, echo5.New, echo5.IP, echo5.Header, echo5.Join, echo5.Route))
	}, func(setUp) http.Handler { return echo5App(echo5.Shed()) }, echo5Peers},
	{"net/http", feature{}, httpApp(), func(s setUp) http.Handler {
		return httpApp(ours(s, httplimit.New, httplimit.IP, httplimit.Header, httplimit.Join, httplimit.Route))
	}, func(setUp) http.Handler { return httpApp(httplimit.Shed()) }, httpPeers},
}

// entrant drives the application with one request that is used over and over.
func (a app) entrant(s setUp) entrant {
	return entrant{a.name, func(n int) func() decider {
		s.n = n
		handler := a.build(s)
		return func() decider {
			w, r := newSink(), httptest.NewRequest(http.MethodGet, route, nil)
			put := s.keying.put(r)
			return func(key string) bool {
				put(key)
				clear(w.header)
				w.status = http.StatusOK
				handler.ServeHTTP(w, r)
				return w.status == http.StatusOK
			}
		}
	}}
}

// A sink is a ResponseWriter that costs next to nothing.
type sink struct {
	header http.Header
	status int
	_      [112]byte // keeps two threads' sinks off one cache line
}

func newSink() *sink { return &sink{header: http.Header{}} }

func (s *sink) Header() http.Header         { return s.header }
func (s *sink) Write(p []byte) (int, error) { return len(p), nil }
func (s *sink) WriteHeader(status int)      { s.status = status }
