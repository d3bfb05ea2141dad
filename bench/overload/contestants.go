// Package overload compares the Shedder with other ways to survive overload.
package overload

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/testkit/overloadsim"
)

type contestant struct {
	name  string
	guard func(overloadsim.Scenario) overloadsim.Guard
}

// The Shedder is last.
var contestants = []contestant{
	{"no protection", overloadsim.Unprotected},
	{"rate limit", rateLimit},
	{"tuned semaphore", semaphore},
	{"failsafe-go", failsafe},
	{"Shedder", overloadsim.Shedder},
}

// simulate runs a scenario in virtual time. Outside a test, synctest needs a T only to report to.
func simulate(s overloadsim.Scenario, seed uint64, c contestant) (result overloadsim.Result) {
	synctest.Test(new(testing.T), func(*testing.T) { result = s.Run(seed, c.guard) })
	return result
}

// rateLimit is set by someone who knows the healthy service's capacity, with a tenth of a second's burst.
func rateLimit(s overloadsim.Scenario) overloadsim.Guard {
	capacity := s.Capacity(0)
	limiter := rate.NewLimiter(rate.Limit(capacity), max(s.Phases[0].Workers, int(capacity/10)))
	return overloadsim.Guard{Try: func(now time.Time) func() {
		if !limiter.AllowN(now, 1) {
			return nil
		}
		return func() {}
	}}
}

// semaphore is set by someone who knows the number of workers, to twice that.
func semaphore(s overloadsim.Scenario) overloadsim.Guard {
	free := 2 * s.Phases[0].Workers
	release := func() { free++ }
	return overloadsim.Guard{Try: func(time.Time) func() {
		if free == 0 {
			return nil
		}
		free--
		return release
	}}
}

// newFailsafe raises the ceiling from 200 and the first limit from 20. Over the standard scenarios
// that does better than the defaults, a first limit of 1,000, shorter windows or queueing.
func newFailsafe() adaptivelimiter.AdaptiveLimiter[any] {
	return adaptivelimiter.NewBuilder[any]().WithLimits(1, 10_000, 100).Build()
}

func failsafe(overloadsim.Scenario) overloadsim.Guard {
	limiter := newFailsafe()
	return overloadsim.Guard{ReadsClock: true, Try: func(time.Time) func() {
		permit, ok := limiter.TryAcquirePermit()
		if !ok {
			return nil
		}
		return permit.Record
	}}
}
