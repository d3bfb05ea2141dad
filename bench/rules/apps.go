package rules

import (
	"net/http"

	"github.com/gin-gonic/gin"
	echov4 "github.com/labstack/echo/v4"
	echov5 "github.com/labstack/echo/v5"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/echolimit"
	"github.com/sluice/sluice/echolimit/echo5"
	"github.com/sluice/sluice/ginlimit"
	"github.com/sluice/sluice/httplimit"
	"github.com/sluice/sluice/ops/rules"
)

// A framework serves one route behind a rules file, or behind the Go rule that inFile describes.
type framework struct {
	name   string
	inFile func(*rules.Set) http.Handler
	inGo   func(*core.Limiter) http.Handler
}

func newFramework[M any](name string, serve func(M) http.Handler, from func(*rules.Set) M, inGo func(*core.Limiter) M) framework {
	return framework{
		name,
		func(set *rules.Set) http.Handler { return serve(from(set)) },
		func(l *core.Limiter) http.Handler { return serve(inGo(l)) },
	}
}

var get = []string{http.MethodGet}

func frameworks() []framework {
	gin.SetMode(gin.ReleaseMode)
	return []framework{
		newFramework("Gin", func(m gin.HandlerFunc) http.Handler {
			r := gin.New()
			r.GET("/v1/:resource/:id", m, func(*gin.Context) {})
			return r
		}, func(set *rules.Set) gin.HandlerFunc { return ginlimit.From(set) }, func(l *core.Limiter) gin.HandlerFunc {
			return ginlimit.New(ginlimit.Rule{Limiter: l, Methods: get, Key: ginlimit.Header(tenantHeader)})
		}),
		newFramework("Echo v4", func(m echov4.MiddlewareFunc) http.Handler {
			e := echov4.New()
			e.GET("/v1/:resource/:id", func(echov4.Context) error { return nil }, m)
			return e
		}, func(set *rules.Set) echov4.MiddlewareFunc { return echolimit.From(set) }, func(l *core.Limiter) echov4.MiddlewareFunc {
			return echolimit.New(echolimit.Rule{Limiter: l, Methods: get, Key: echolimit.Header(tenantHeader)})
		}),
		newFramework("Echo v5", func(m echov5.MiddlewareFunc) http.Handler {
			e := echov5.New()
			e.GET("/v1/:resource/:id", func(*echov5.Context) error { return nil }, m)
			return e
		}, func(set *rules.Set) echov5.MiddlewareFunc { return echo5.From(set) }, func(l *core.Limiter) echov5.MiddlewareFunc {
			return echo5.New(echo5.Rule{Limiter: l, Methods: get, Key: echo5.Header(tenantHeader)})
		}),
		newFramework("net/http", func(m wrapper) http.Handler {
			mux := http.NewServeMux()
			mux.Handle("GET /v1/{resource}/{id}", m(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
			return mux
		}, func(set *rules.Set) wrapper { return httplimit.From(set) }, func(l *core.Limiter) wrapper {
			return httplimit.New(httplimit.Rule{Limiter: l, Methods: get, Key: httplimit.Header(tenantHeader)})
		}),
	}
}

type wrapper = func(http.Handler) http.Handler
