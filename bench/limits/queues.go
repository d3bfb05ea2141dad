package limits

import (
	"sync"
	"time"

	"go.uber.org/ratelimit"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/core"
)

// queues times crowds of callers that wait for one key. The rate is so high that the machinery of
// waiting, and not the limit, sets the pace.
func (m *matrix) queues() {
	const perSecond, burst = 1_000_000, 16
	ours := func(l core.Limit) entrant {
		return crowd("Sluice", func() func() bool {
			limiter := core.MustNew(core.Config{Policy: core.Policy{l.Queue(2 * crowdSize)}})
			return func() bool {
				permit, err := limiter.Acquire(ctx, core.Request{})
				permit.Release()
				return err == nil
			}
		})
	}
	rateWait := crowd("x/time Wait", func() func() bool {
		l := rate.NewLimiter(perSecond, burst)
		return func() bool { return l.Wait(ctx) == nil }
	})
	uberTake := crowd("uber Take", func() func() bool {
		l := ratelimit.New(perSecond, ratelimit.WithoutSlack)
		return func() bool { return !l.Take().IsZero() }
	})
	j := job{keys: []string{""}, threads: 1}
	m.core("token bucket, 256 queued", j, ours(core.PerSecond(perSecond).Burst(burst)), rateWait)
	m.core("leaky bucket, 256 queued", j, ours(core.LeakyBucket(perSecond, time.Second)), uberTake)
}

const crowdSize = 256

// crowd returns an entrant whose one call is a whole crowd's.
func crowd(name string, open func() func() bool) entrant {
	return entrant{name, func(int) func() decider {
		wait := open()
		return shared(func(string) bool {
			var wg sync.WaitGroup
			var refused sync.Once
			all := true
			for range crowdSize {
				wg.Go(func() {
					if !wait() {
						refused.Do(func() { all = false })
					}
				})
			}
			wg.Wait()
			return all
		})
	}}
}
