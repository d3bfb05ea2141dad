package webtest

import (
	"context"
	"net/http"
	"reflect"
	"testing"
	"testing/synctest"

	"github.com/gin-gonic/gin"
	echov5 "github.com/labstack/echo/v5"
	echomiddleware "github.com/labstack/echo/v5/middleware"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/echolimit/echo5"
	"github.com/sluice/sluice/ginlimit"
)

func TestGinHandleContextIsOneRequest(t *testing.T) {
	app := func(global, old, moved gin.HandlerFunc) http.Handler {
		r := gin.New()
		r.Use(global)
		r.GET("/old", old, func(c *gin.Context) {
			_ = c.Error(errDenied)
			c.Request = c.Request.Clone(c.Request.Context())
			c.Request.URL.Path = "/new"
			r.HandleContext(c)
		})
		r.GET("/new", moved, func(c *gin.Context) { c.String(http.StatusOK, "new") })
		return r
	}
	none := func(*gin.Context) {}
	by := func(l *core.Limiter) gin.HandlerFunc { return ginlimit.New(ginlimit.Rule{Limiter: l}) }
	twice := func() *core.Limiter { return limiter(core.PerHour(2), core.Semaphore(1)) }
	shared := twice()
	for name, app := range map[string]http.Handler{
		"on the engine":           app(by(twice()), none, none),
		"on both routes":          app(none, by(shared), by(shared)),
		"on the second route":     app(by(limiter(core.Semaphore(1))), none, by(twice())),
		"a file, for both routes": app(kits[0].file(t, "rules: {name: a, limit: [2/hour, concurrent 1]}").(gin.HandlerFunc), none, none),
		"a file, for the second":  app(kits[0].file(t, "rules: {name: a, limit: 2/hour, match: {routes: /new}}").(gin.HandlerFunc), none, none),
	} {
		t.Run(name, func(t *testing.T) { expect(t, app, call{path: "old"}, 200, 200, 429) })
	}
	shared = limiter(core.PerHour(2))
	expect(t, app(by(shared), none, by(shared)), call{path: "new"}, 200, 429) // two rules of one pass both charge
}

func TestGinSettlesAFailureThatNobodyAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, r := limiter(core.PerHour(10)), gin.New()
		r.GET("/", ginlimit.New(ginlimit.Rule{Limiter: l, Settle: func(c *gin.Context, _ int) int { return c.GetInt("rows") }}), func(c *gin.Context) {
			c.Set("rows", 7)
			c.Abort()
		})
		ctx, end := context.WithCancel(t.Context())
		record(r, call{}.request().WithContext(ctx))
		end() // as a server does
		if synctest.Wait(); remaining(t, l, "192.0.2.1") != 3 {
			t.Errorf("%d remain, want 3", remaining(t, l, "192.0.2.1"))
		}
	})
}

func TestEcho5WritersThatHoldTheStatusBack(t *testing.T) {
	login := func(c *echov5.Context) error {
		switch c.QueryString() {
		case "written":
			return c.JSON(http.StatusUnauthorized, "no")
		case "returned":
			return echov5.ErrUnauthorized
		}
		return c.String(http.StatusOK, "yes")
	}
	run := func(t *testing.T, e *echov5.Echo, c call) {
		for _, failure := range []string{"written", "returned"} {
			e.GET("/"+failure, login, echo5.New(echo5.Rule{
				Limiter: limiter(core.PerHour(3)), Settle: echo5.FailuresOnly,
				OnRefused: func(c *echov5.Context, _ error) error {
					_, err := c.Response().Write([]byte("later"))
					return err
				},
			}))
			c.path = failure
			expect(t, e, c, 200, 200, 200, 200)
			c.path += "?" + failure
			expect(t, e, c, 401, 401, 401, 429)
		}
	}
	t.Run("Gzip", func(t *testing.T) {
		e := echov5.New()
		e.Use(echomiddleware.GzipWithConfig(echomiddleware.GzipConfig{MinLength: 1000}))
		run(t, e, with("Accept-Encoding", "gzip"))
	})
	t.Run("HEAD", func(t *testing.T) {
		var config echov5.RouterConfig
		if field := reflect.ValueOf(&config).Elem().FieldByName("AutoHandleHEAD"); field.IsValid() {
			field.SetBool(true)
			run(t, echov5.NewWithConfig(echov5.Config{Router: echov5.NewRouter(config)}), call{method: http.MethodHead})
		} else {
			t.Skip("this version of Echo has no AutoHandleHEAD; .ci/newest runs one that does")
		}
	})
}
