package limits

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/didip/tollbooth/v8"
	tollboothlimiter "github.com/didip/tollbooth/v8/limiter"
	"github.com/go-chi/httprate"
	echomiddleware "github.com/labstack/echo/v4/middleware"
	sethvargo "github.com/sethvargo/go-limiter"
	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	ulule "github.com/ulule/limiter/v3"
	ululememory "github.com/ulule/limiter/v3/drivers/store/memory"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/core"
)

// Each peer is called through its cheapest way to decide for a key, with clean-up put off past the run.

var ctx = context.Background()

func perSecond(n int) float64 { return float64(n) / period.Seconds() }

func newTollbooth(n int) *tollboothlimiter.Limiter {
	return tollbooth.NewLimiter(perSecond(n), &tollboothlimiter.ExpirableOptions{DefaultExpirationTTL: time.Hour}).SetBurst(n)
}

func newUlule(n int) *ulule.Limiter {
	store := ululememory.NewStoreWithOptions(ulule.StoreOptions{CleanUpInterval: time.Hour})
	return ulule.New(store, ulule.Rate{Period: period, Limit: int64(n)})
}

func newSethvargo(n int) sethvargo.Store {
	return must(memorystore.New(&memorystore.Config{Tokens: uint64(n), Interval: period, DisablePurge: true}))
}

func newThrottled(n, maxKeys int) *throttled.GCRARateLimiterCtx {
	quota := throttled.RateQuota{MaxRate: throttled.PerDuration(n, period), MaxBurst: n - 1}
	limiter := must(throttled.NewGCRARateLimiterCtx(must(memstore.NewCtx(maxKeys)), quota))
	limiter.SetMaxCASAttemptsLimit(1e6)
	return limiter
}

func newEchoStore(n int) *echomiddleware.RateLimiterMemoryStore {
	return echomiddleware.NewRateLimiterMemoryStoreWithConfig(echomiddleware.RateLimiterMemoryStoreConfig{
		Rate: rate.Limit(perSecond(n)), Burst: n, ExpiresIn: time.Hour,
	})
}

var (
	tollboothPeer = entrant{"tollbooth", func(n int) func() decider {
		l := newTollbooth(n)
		return shared(func(key string) bool { return !l.LimitReached(key) })
	}}
	ululePeer = entrant{"ulule", func(n int) func() decider {
		l := newUlule(n)
		return shared(func(key string) bool {
			c, err := l.Get(ctx, key)
			return err == nil && !c.Reached
		})
	}}
	sethvargoPeer = entrant{"sethvargo", func(n int) func() decider {
		s := newSethvargo(n)
		return shared(func(key string) bool {
			_, _, _, ok, _ := s.Take(ctx, key)
			return ok
		})
	}}
	throttledPeer = boundedThrottled(0)
	httpratePeer  = entrant{"httprate", func(n int) func() decider {
		l := httprate.NewRateLimiter(n, period, httprate.WithResponseHeaders(httprate.ResponseHeaders{}))
		w, r := newSink(), new(http.Request)
		return shared(func(key string) bool { return !l.OnLimit(w, r, key) })
	}}
	echoPeer = entrant{"Echo", func(n int) func() decider {
		s := newEchoStore(n)
		return shared(func(key string) bool {
			ok, _ := s.Allow(key)
			return ok
		})
	}}
	// x/time/rate has no keys, so it gets each of the two usual maps.
	rateMapPeer = entrant{"x/time, map", func(n int) func() decider {
		var mu sync.RWMutex
		limiters := map[string]*rate.Limiter{}
		return shared(func(key string) bool {
			mu.RLock()
			l := limiters[key]
			mu.RUnlock()
			if l == nil {
				mu.Lock()
				if l = limiters[key]; l == nil {
					l = rate.NewLimiter(rate.Limit(perSecond(n)), n)
					limiters[key] = l
				}
				mu.Unlock()
			}
			return l.Allow()
		})
	}}
	rateSyncMapPeer = entrant{"x/time, sync.Map", func(n int) func() decider {
		var limiters sync.Map
		return shared(func(key string) bool {
			l, ok := limiters.Load(key)
			if !ok {
				l, _ = limiters.LoadOrStore(key, rate.NewLimiter(rate.Limit(perSecond(n)), n))
			}
			return l.(*rate.Limiter).Allow()
		})
	}}

	peers = []entrant{tollboothPeer, ululePeer, sethvargoPeer, throttledPeer, httpratePeer, echoPeer, rateMapPeer, rateSyncMapPeer}
)

// boundedThrottled keeps at most maxKeys keys, or with 0 all of them, which is faster.
func boundedThrottled(maxKeys int) entrant {
	return entrant{"throttled", func(n int) func() decider {
		l := newThrottled(n, maxKeys)
		return shared(func(key string) bool {
			limited, _, err := l.RateLimitCtx(ctx, key, 1)
			return err == nil && !limited
		})
	}}
}

// A policyFunc gives Sluice's policy for a quota of n per period.
type policyFunc func(n int) core.Policy

func tokenBucket(n int) core.Policy { return core.Policy{core.TokenBucket(n, period)} }

func (policy policyFunc) limiter(n int) *core.Limiter {
	return core.MustNew(core.Config{Policy: policy(n), MaxKeys: 20e6})
}

func allow(policy policyFunc) entrant {
	return entrant{"Sluice", func(n int) func() decider {
		l := policy.limiter(n)
		return shared(func(key string) bool { return l.Allow(ctx, key) })
	}}
}

func acquire(policy policyFunc) entrant {
	return entrant{"Acquire and Release", func(n int) func() decider {
		l := policy.limiter(n)
		return shared(func(key string) bool {
			permit, err := l.Acquire(ctx, core.Request{Key: key})
			permit.Release()
			return err == nil
		})
	}}
}
