package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/echolimit"
	"github.com/sluice/sluice/ginlimit"
)

var routes = []string{
	"/local-rate", "/local-slots", "/shared-rate", "/shared-slots", "/quota", "/login", "/churn", "/ruled", "/query", "/upstream",
}

// routeRules returns the rule of each route that has one, from one middleware package's functions.
func routeRules[C, H any](
	w *world, r *replica, header, constant func(string) func(C) string, failuresOnly func(C, int) int,
) map[string]sluice.Rule[C, H] {
	key, oneKey := header("Key"), constant(everyone)
	churn := sluice.Rule[C, H]{Limiter: w.churn, Key: key, Settle: failuresOnly}
	return map[string]sluice.Rule[C, H]{
		"/local-rate":   {Limiter: w.localRate, Key: oneKey},
		"/local-slots":  {Limiter: w.localSlots, Key: oneKey},
		"/shared-rate":  {Limiter: r.sharedRate, Key: oneKey},
		"/shared-slots": {Limiter: r.sharedSlots, Key: oneKey},
		"/login":        {Limiter: r.login, Key: key, Settle: failuresOnly, Headers: sluice.BothHeaders},
		"/churn":        churn,
		"/ruled":        churn,
		"/quota": {
			Limiter: r.quota, Key: key,
			Policy:     func(c C) core.Policy { return customerPolicy(key(c)) },
			OnAdmitted: func(_ C, permit *core.Permit) { permit.SetCost(rand.N(4)) },
		},
	}
}

// customerPolicy gives each key numbers of its own, so that new policies never stop coming.
func customerPolicy(key string) core.Policy {
	n, _ := strconv.Atoi(key)
	return core.Policy{core.Monthly(4+n%1_000_000, time.UTC).From(1 + n%28).WarnAt(0.5), core.PerSecond(1 + n%50)}
}

func (w *world) ginApp(r *replica) http.Handler {
	gin.SetMode(gin.ReleaseMode)
	app := gin.New()
	app.Use(ginlimit.ShedWith(ginlimit.ShedRule{Shedder: r.shedder}), ginlimit.From(r.set))
	rules := routeRules[*gin.Context, func(*gin.Context, error)](w, r, ginlimit.Header, ginlimit.Const, ginlimit.FailuresOnly)
	for _, route := range routes {
		group := app.Group(route)
		if rule, found := rules[route]; found {
			group.Use(ginlimit.New(rule))
		}
		group.GET("", gin.WrapF(w.handle))
	}
	return app
}

func (w *world) echoApp(r *replica) http.Handler {
	app := echo.New()
	app.Use(echolimit.ShedWith(echolimit.ShedRule{Shedder: r.shedder}), echolimit.From(r.set))
	rules := routeRules[echo.Context, func(echo.Context, error) error](w, r, echolimit.Header, echolimit.Const, echolimit.FailuresOnly)
	for _, route := range routes {
		var limit []echo.MiddlewareFunc
		if rule, found := rules[route]; found {
			limit = append(limit, echolimit.New(rule))
		}
		app.GET(route, echo.WrapHandler(http.HandlerFunc(w.handle)), limit...)
	}
	return app
}

func (w *world) handle(rw http.ResponseWriter, req *http.Request) {
	g := w.gauges[req.URL.Path]
	g.enter()
	defer g.inside.Add(-1)
	time.Sleep(rand.N(10 * time.Millisecond))
	switch {
	case rand.N(50) == 0:
		w.panics.Add(1)
		panic("on purpose")
	case req.URL.Path == "/query":
		w.query()
	case req.URL.Path == "/upstream" && get(req.Context(), w.client, w.upstream.URL, "") != nil, rand.N(2) == 0:
		rw.WriteHeader(http.StatusBadGateway)
	}
}

// query uses the database, which is slow for three seconds in every eleven.
func (w *world) query() {
	w.database <- struct{}{}
	defer func() { <-w.database }()
	if time.Since(w.start)/time.Second%11 >= 8 {
		time.Sleep(100 * time.Millisecond)
	}
}

// flap is the upstream: in turn it is healthy, announces a tight limit, fails, and hangs.
func (w *world) flap(rw http.ResponseWriter, req *http.Request) {
	switch time.Since(w.start) / time.Second % 4 {
	case 1:
		rw.Header().Set("RateLimit", fmt.Sprintf(`"api";r=%d;t=1`, rand.N(20)))
	case 2:
		http.Error(rw, "down", http.StatusInternalServerError)
	case 3:
		<-req.Context().Done()
	}
}
