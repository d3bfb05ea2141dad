package webtest

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/gin-gonic/gin"
	echov4 "github.com/labstack/echo/v4"
	echov5 "github.com/labstack/echo/v5"

	"github.com/sluice/sluice/echolimit"
	"github.com/sluice/sluice/echolimit/echo5"
	"github.com/sluice/sluice/ginlimit"
	"github.com/sluice/sluice/httplimit"
)

var (
	kits = []kit{ginKit(), echo4Kit(), echo5Kit(), httpKit()}

	routes    = []string{"/", "/u/:id", "/v1/items"}
	errDenied = errors.New("wrong password")
)

func ginKit() kit {
	gin.SetMode(gin.TestMode)
	k := adapt(exports[*gin.Context, func(*gin.Context, error), gin.HandlerFunc]{
		ginlimit.PerIP, ginlimit.New, ginlimit.IP, ginlimit.IPFrom, ginlimit.Header, ginlimit.Value, ginlimit.Const, ginlimit.Join,
		ginlimit.BasicUser, ginlimit.Route, ginlimit.When, ginlimit.Unless, ginlimit.InRanges, ginlimit.Preflight, ginlimit.FailuresOnly,
		func(c *gin.Context, _ http.ResponseWriter, r ginlimit.Rule, key string) (func(), error) {
			permit, err := ginlimit.Check(c, r, key)
			return permit.Release, err
		},
		func(f func(http.ResponseWriter, error)) func(*gin.Context, error) {
			return func(c *gin.Context, err error) { f(c.Writer, err) }
		},
	})
	k.name, k.app = "gin", func(h handler, values map[string]any, mw ...middleware) http.Handler {
		r := gin.New()
		r.Use(func(c *gin.Context) {
			for name, value := range values {
				c.Set(name, value)
			}
			if c.Next(); len(c.Errors) > 0 && !c.Writer.Written() && errors.Is(c.Errors.Last(), errDenied) {
				c.AbortWithStatus(http.StatusUnauthorized)
			}
		})
		r.Use(typed[gin.HandlerFunc](mw)...)
		for _, route := range routes {
			r.Any(route, func(c *gin.Context) {
				if err := h(c, c.Writer, c.Request); err != nil {
					_ = c.Error(err)
				}
			})
		}
		return r
	}
	return k
}

func echo4Kit() kit {
	type C = echov4.Context
	k := adapt(exports[C, func(C, error) error, echov4.MiddlewareFunc]{
		echolimit.PerIP, echolimit.New, echolimit.IP, echolimit.IPFrom, echolimit.Header, echolimit.Value, echolimit.Const, echolimit.Join,
		echolimit.BasicUser, echolimit.Route, echolimit.When, echolimit.Unless, echolimit.InRanges, echolimit.Preflight, echolimit.FailuresOnly,
		func(c C, _ http.ResponseWriter, r echolimit.Rule, key string) (func(), error) {
			permit, err := echolimit.Check(c, r, key)
			return permit.Release, err
		},
		func(f func(http.ResponseWriter, error)) func(C, error) error {
			return func(c C, err error) error { f(c.Response(), err); return nil }
		},
	})
	k.name, k.app = "echo4", func(h handler, values map[string]any, mw ...middleware) http.Handler {
		e := echov4.New()
		e.HTTPErrorHandler = func(err error, c C) {
			if errors.Is(err, errDenied) {
				err = echov4.ErrUnauthorized
			}
			e.DefaultHTTPErrorHandler(err, c)
		}
		e.Use(func(next echov4.HandlerFunc) echov4.HandlerFunc {
			return func(c C) error {
				for name, value := range values {
					c.Set(name, value)
				}
				return next(c)
			}
		})
		e.Use(typed[echov4.MiddlewareFunc](mw)...)
		for _, route := range routes {
			e.Any(route, func(c C) error { return h(c, c.Response(), c.Request()) })
		}
		return e
	}
	return k
}

func echo5Kit() kit {
	type C = *echov5.Context
	k := adapt(exports[C, func(C, error) error, echov5.MiddlewareFunc]{
		echo5.PerIP, echo5.New, echo5.IP, echo5.IPFrom, echo5.Header, echo5.Value, echo5.Const, echo5.Join,
		echo5.BasicUser, echo5.Route, echo5.When, echo5.Unless, echo5.InRanges, echo5.Preflight, echo5.FailuresOnly,
		func(c C, _ http.ResponseWriter, r echo5.Rule, key string) (func(), error) {
			permit, err := echo5.Check(c, r, key)
			return permit.Release, err
		},
		func(f func(http.ResponseWriter, error)) func(C, error) error {
			return func(c C, err error) error { f(c.Response(), err); return nil }
		},
	})
	k.name, k.app = "echo5", func(h handler, values map[string]any, mw ...middleware) http.Handler {
		e := echov5.New()
		e.HTTPErrorHandler = func(c C, err error) {
			if errors.Is(err, errDenied) {
				err = echov5.ErrUnauthorized
			}
			echov5.DefaultHTTPErrorHandler(false)(c, err)
		}
		e.Use(func(next echov5.HandlerFunc) echov5.HandlerFunc {
			return func(c C) error {
				for name, value := range values {
					c.Set(name, value)
				}
				return next(c)
			}
		})
		e.Use(typed[echov5.MiddlewareFunc](mw)...)
		for _, route := range routes {
			e.Any(route, func(c C) error { return h(c, c.Response(), c.Request()) })
		}
		return e
	}
	return k
}

type contextKey string

func httpKit() kit {
	type C = *http.Request
	type M = func(http.Handler) http.Handler
	k := adapt(exports[C, func(http.ResponseWriter, C, error), M]{
		httplimit.PerIP, httplimit.New, httplimit.IP, httplimit.IPFrom, httplimit.Header,
		func(name string) func(C) string { return httplimit.Value(contextKey(name)) }, httplimit.Const, httplimit.Join,
		httplimit.BasicUser, httplimit.Route, httplimit.When, httplimit.Unless, httplimit.InRanges, httplimit.Preflight, httplimit.FailuresOnly,
		func(c C, w http.ResponseWriter, r httplimit.Rule, key string) (func(), error) {
			permit, err := httplimit.Check(w, c, r, key)
			return permit.Release, err
		},
		func(f func(http.ResponseWriter, error)) func(http.ResponseWriter, C, error) {
			return func(w http.ResponseWriter, _ C, err error) { f(w, err) }
		},
	})
	k.name, k.app = "http", func(h handler, values map[string]any, mw ...middleware) http.Handler {
		mux := http.NewServeMux()
		for _, route := range []string{"/{$}", "/u/{id}", "/v1/items"} {
			mux.HandleFunc(route, func(w http.ResponseWriter, r C) {
				if errors.Is(h(r, w, r), errDenied) {
					w.WriteHeader(http.StatusUnauthorized)
				}
			})
		}
		var chain http.Handler = mux
		for _, m := range slices.Backward(typed[M](mw)) {
			chain = m(chain)
		}
		return http.HandlerFunc(func(w http.ResponseWriter, r C) {
			for name, value := range values {
				r = r.WithContext(context.WithValue(r.Context(), contextKey(name), value))
			}
			chain.ServeHTTP(w, r)
		})
	}
	return k
}
