// Package overload compares the Shedder with other ways to survive overload.
package overload

import (
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/testkit/overloadsim"
)

type contestant struct {
	name   string
	server overloadsim.Server
}

var (
	unprotected = contestant{"no protection", overloadsim.Unprotected}
	shed        = contestant{"Shed()", overloadsim.NetHTTP}
	peers       = []contestant{{"rate limit", rateLimit}, {"tuned semaphore", semaphore}, {"failsafe-go", failsafe}}
)

// simulate runs a scenario in virtual time. Outside a test, synctest needs a T only to report to.
func simulate(s overloadsim.Scenario, seed uint64, server overloadsim.Server) (result overloadsim.Result) {
	synctest.Test(new(testing.T), func(*testing.T) { result = s.Run(seed, server) })
	return result
}

// guarded puts a peer in front of the whole service, in one line as Shed() is. Admit returns the function
// to call when the handler ends, or nil for a refusal.
func guarded(app overloadsim.App, admit func() (release func())) http.Handler {
	mux := overloadsim.Unprotected(app)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		release := admit()
		if release == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		defer release()
		mux.ServeHTTP(w, r)
	})
}

// rateLimit is set by someone who knows the healthy service's capacity, with a tenth of a second's burst.
func rateLimit(app overloadsim.App) http.Handler {
	capacity := app.Capacity()
	limiter := rate.NewLimiter(rate.Limit(capacity), max(app.Pools[0], int(capacity/10)))
	return guarded(app, func() func() {
		if !limiter.Allow() {
			return nil
		}
		return func() {}
	})
}

// semaphore is set by someone who knows the pools, to twice their size, and allows as much again for what
// the routes that use no pool have in flight in good health.
func semaphore(app overloadsim.App) http.Handler {
	var size float64
	for _, workers := range app.Pools {
		size += float64(workers)
	}
	offered, _ := app.RatesAt(app.Length())
	for i, route := range app.Routes {
		if route.Pool == 0 {
			size += offered[i] * route.Mean().Seconds()
		}
	}
	slots := make(chan struct{}, int(2*size))
	return guarded(app, func() func() {
		select {
		case slots <- struct{}{}:
			return func() { <-slots }
		default:
			return nil
		}
	})
}

// newFailsafe raises the ceiling from 200 and the first limit from 20. Over the standard scenarios
// that does better than the defaults, a first limit of 1,000, shorter windows or queueing.
func newFailsafe() adaptivelimiter.AdaptiveLimiter[any] {
	return adaptivelimiter.NewBuilder[any]().WithLimits(1, 10_000, 100).Build()
}

func failsafe(app overloadsim.App) http.Handler {
	limiter := newFailsafe()
	return guarded(app, func() func() {
		permit, ok := limiter.TryAcquirePermit()
		if !ok {
			return nil
		}
		return permit.Record
	})
}
