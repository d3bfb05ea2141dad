package redisstore_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

func TestEveryKindInRealTime(t *testing.T) {
	t.Parallel()
	server := redistest.Must(t, redistest.StartAny)
	const per = 300 * time.Millisecond
	for _, limit := range []core.Limit{
		core.PerSecond(3).Burst(1), core.LeakyBucket(1, per).Queue(0), core.FixedWindow(1, per),
		core.FixedWindow(1, per).Aligned(time.UTC), core.SlidingWindow(1, per),
	} {
		a, b := join(t, dial(server.Addr), patient, limit), join(t, dial(server.Addr), patient, limit)
		var refused *core.RefusedError
		eventually(t, "a refusal by "+limit.String(), func() bool {
			return a.try(key) == nil && errors.As(b.try(key), &refused)
		})
		time.Sleep(refused.RetryAfter)
		must(t, b.try(key))
	}
}

func TestEachCallOfABatchGetsItsOwnAnswer(t *testing.T) {
	t.Parallel()
	const n, calls = 150, 200
	client := dial(redistest.Must(t, redistest.StartAny).Addr)
	scripts := countScripts(client)
	r := join(t, client, patient, core.PerHour(1).Burst(n), core.FixedWindow(n, time.Hour),
		core.SlidingWindow(n, time.Hour), core.Semaphore(n), core.FixedWindow(n/2, time.Hour).Shadow())
	answers := make(chan int, calls)
	var wg sync.WaitGroup
	for range calls {
		wg.Go(func() {
			permit, err := r.Acquire(t.Context(), core.Request{Key: key})
			if err != nil {
				return
			}
			u := permit.Usages()
			left := u[0].Remaining
			if u[1].Remaining != left || u[2].Remaining != left || u[3].Remaining != left ||
				u[4].Remaining != max(left-n/2, 0) || u[4].Exceeded != (left < n/2) {
				t.Errorf("the limits disagree: %v", u)
			}
			answers <- left
		})
	}
	wg.Wait()
	close(answers)
	distinct := map[int]bool{}
	for left := range answers {
		distinct[left] = true
	}
	equal(t, "distinct answers", len(distinct), n)
	equal(t, "admitted", r.Stats().Admitted, n)
	equal(t, "calls shared scripts", scripts.Load() < calls, true)
}

func TestSlotsAreNeverOverfullAcrossReplicas(t *testing.T) {
	t.Parallel()
	server := redistest.Must(t, redistest.StartAny)
	inside := make(chan struct{}, 5)
	var replicas []*replica
	var wg sync.WaitGroup
	for range 3 {
		r := join(t, dial(server.Addr), patient, core.Semaphore(cap(inside)))
		replicas = append(replicas, r)
		for range 10 {
			wg.Go(func() {
				for range 30 {
					permit, err := r.Acquire(t.Context(), core.Request{Key: key})
					if err != nil {
						continue
					}
					select {
					case inside <- struct{}{}:
						time.Sleep(time.Millisecond)
						<-inside
					default:
						t.Error("too many are inside")
					}
					permit.Release()
				}
			})
		}
	}
	wg.Wait()
	equal(t, "free slots", replicas[0].remaining(key), cap(inside))
}

func TestAcrossReplicasInVirtualTime(t *testing.T) {
	for name, test := range map[string]func(t *testing.T, limiter func(skew time.Duration, l core.Limit) *core.Limiter){
		"a refusal is repeated locally, and a reset shows within 250 ms": func(t *testing.T, limiter func(time.Duration, core.Limit) *core.Limiter) {
			a, b := limiter(0, core.PerHour(1)), limiter(0, core.PerHour(1))
			equal(t, "a", a.Allow(t.Context(), key), true)
			equal(t, "b", b.Allow(t.Context(), key), false)
			must(t, a.Reset(t.Context(), core.Request{Key: key}))
			equal(t, "b, which does not ask", b.Allow(t.Context(), key), false)
			time.Sleep(250 * time.Millisecond)
			equal(t, "b, later", b.Allow(t.Context(), key), true)
		},
		"a queue's places and slots are shared": func(t *testing.T, limiter func(time.Duration, core.Limit) *core.Limiter) {
			a, b := limiter(0, core.Semaphore(1).Queue(1)), limiter(0, core.Semaphore(1).Queue(1))
			permit, err := a.Acquire(t.Context(), core.Request{Key: key})
			must(t, err)
			waiter := make(chan error)
			go func() {
				_, err := b.Acquire(t.Context(), core.Request{Key: key})
				waiter <- err
			}()
			synctest.Wait()
			start := time.Now()
			_, err = a.Acquire(t.Context(), core.Request{Key: key})
			equal(t, "a second waiter is refused at once", errors.Is(err, core.ErrLimited) && time.Since(start) == 0, true)
			permit.Release()
			must(t, <-waiter)
		},
		"aligned windows end on Redis's clock, however far off ours is": func(t *testing.T, limiter func(time.Duration, core.Limit) *core.Limiter) {
			for _, skew := range []time.Duration{-time.Second, time.Second, 40 * time.Minute, -310 * time.Minute, 310 * time.Minute} {
				permit, err := limiter(skew, core.FixedWindow(1, time.Hour).Aligned(time.UTC)).Acquire(t.Context(), core.Request{Key: key})
				must(t, err)
				now := time.Now().Add(skew)
				equal(t, fmt.Sprint("ResetAfter at a skew of ", skew), permit.Usage().ResetAfter, now.Truncate(time.Hour).Add(time.Hour).Sub(now))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := redistest.Must(t, redistest.StartAny)
			synctest.Test(t, func(t *testing.T) {
				test(t, func(skew time.Duration, l core.Limit) *core.Limiter {
					return core.MustNew(core.Config{Name: "api", Policy: core.Policy{l}, Store: openVirtual(t, server.Addr, skew)})
				})
			})
		})
	}
}

func TestPoliciesWithNoStateNeedNoRedis(t *testing.T) {
	client := dial(redistest.Must(t, redistest.StartMini).Addr)
	scripts := countScripts(client)
	r := join(t, client, patient, core.Unlimited())
	must(t, r.try(key))
	must(t, r.Update(core.Policy{core.Blocked()}, nil))
	r.refuses()
	equal(t, "script calls", scripts.Load(), 0)
}
