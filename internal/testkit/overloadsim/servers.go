package overloadsim

import (
	"net/http"
	"slices"

	"github.com/gin-gonic/gin"
	echov4 "github.com/labstack/echo/v4"
	echov5 "github.com/labstack/echo/v5"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/echolimit"
	"github.com/sluice/sluice/echolimit/echo5"
	"github.com/sluice/sluice/ginlimit"
	"github.com/sluice/sluice/httplimit"
)

// An App is what a server must serve: a GET of each path is answered with the status that Handle returns.
type App struct {
	*Scenario
	Paths  []string
	Handle func(*http.Request) int
}

// A Server puts a router, and any protection, in front of an App.
type Server func(App) http.Handler

// Frameworks has a Server with Shed() for each framework. A scenario that has priorities sets those too.
var Frameworks = map[string]Server{"net/http": NetHTTP, "Gin": Gin, "Echo v4": echoV4, "Echo v5": echoV5}

// Unprotected is a ServeMux and nothing else.
func Unprotected(app App) http.Handler {
	mux := http.NewServeMux()
	for _, path := range app.Paths {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(app.Handle(r)) })
	}
	return mux
}

// priority returns a ShedRule's Priority, which is nil unless a route has one.
func priority[C any](app App, request func(C) *http.Request) func(C) core.Priority {
	if !slices.ContainsFunc(app.Routes, func(r Route) bool { return r.Priority != core.PriorityNormal }) {
		return nil
	}
	return func(c C) core.Priority { return request(c).Context().Value(callKey{}).(*call).route.Priority }
}

// NetHTTP is a ServeMux behind Shed().
func NetHTTP(app App) http.Handler {
	itself := func(r *http.Request) *http.Request { return r }
	return httplimit.ShedWith(httplimit.ShedRule{Priority: priority(app, itself)})(Unprotected(app))
}

// OneRoute is NetHTTP with a Shedder that is told of no routes or clients, as by Shedder.Acquire.
func OneRoute(app App) http.Handler {
	return httplimit.ShedWith(httplimit.ShedRule{Route: httplimit.Const(""), Key: httplimit.Const("")})(Unprotected(app))
}

func init() { gin.SetMode(gin.ReleaseMode) }

// Gin is a Gin engine with Shed().
func Gin(app App) http.Handler {
	r := gin.New()
	r.Use(ginlimit.ShedWith(ginlimit.ShedRule{Priority: priority(app, func(c *gin.Context) *http.Request { return c.Request })}))
	for _, path := range app.Paths {
		r.GET(path, func(c *gin.Context) { c.Status(app.Handle(c.Request)) })
	}
	return r
}

// Echo's handlers leave failures to the error handler, as is usual there.

func echoV4(app App) http.Handler {
	e := echov4.New()
	e.Use(echolimit.ShedWith(echolimit.ShedRule{Priority: priority(app, echov4.Context.Request)}))
	for _, path := range app.Paths {
		e.GET(path, func(c echov4.Context) error {
			if status := app.Handle(c.Request()); status != http.StatusOK {
				return echov4.NewHTTPError(status)
			}
			return c.NoContent(http.StatusOK)
		})
	}
	return e
}

func echoV5(app App) http.Handler {
	e := echov5.New()
	e.Use(echo5.ShedWith(echo5.ShedRule{Priority: priority(app, (*echov5.Context).Request)}))
	for _, path := range app.Paths {
		e.GET(path, func(c *echov5.Context) error {
			if status := app.Handle(c.Request()); status != http.StatusOK {
				return echov5.NewHTTPError(status, "")
			}
			return c.NoContent(http.StatusOK)
		})
	}
	return e
}
