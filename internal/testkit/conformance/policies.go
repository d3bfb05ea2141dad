package conformance

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core"
)

var policyCases = map[string]func(*subject){
	"a refusal charges no limit": func(s *subject) {
		s.with(core.PerMinute(60), core.PerHour(1000))
		s.passes(60, 100)
		s.remain(0, 940)
	},
	"five kinds in one policy": func(s *subject) {
		s.with(core.PerHour(9), core.FixedWindow(8, time.Hour), core.Semaphore(2), core.SlidingWindow(7, time.Hour), core.LeakyBucket(5, time.Second))
		first, second := s.acquire(1), s.acquire(2)
		equal(s, "the refusing limit", s.refusal(s.Context(), 1).Name, "api-concurrent")
		s.remain(6, 5, 0, 4, 4)
		first.Release()
		second.Release()
		s.remain(6, 5, 2, 4, 4)
	},
	"a refusal gives the longest wait and every usage": func(s *subject) {
		s.with(core.PerSecond(1), core.FixedWindow(1, time.Hour), core.PerMinute(5))
		s.acquire(1)
		refused := s.refusal(s.Context(), 1)
		equal(s, "the name", refused.Name, "api-fixed-1h")
		equal(s, "RetryAfter", refused.RetryAfter, time.Hour)
		for i, u := range refused.Usages() {
			equal(s, u.Name+" exceeded", u.Exceeded, i < 2)
		}
	},
	"a permit reports its tightest enforced limit": func(s *subject) {
		s.with(core.PerMinute(60), core.PerHour(4), core.PerSecond(3).Shadow())
		equal(s, "Usage", s.acquire(3).Usage(), core.Usage{
			Name: "api-token-1h", Limit: core.PerHour(4), Used: 3, Remaining: 1, ResetAfter: 45 * time.Minute, RefillAfter: 15 * time.Minute,
		})
	},
	"plans, with the policy for the rest": func(s *subject) {
		s.configure(core.Config{
			Policy: core.Policy{core.PerHour(1)},
			Plans:  core.Plans{"pro": {core.PerHour(3)}, "staff": {core.Unlimited()}, "banned": {core.Blocked()}},
		})
		for plan, want := range map[string]int{"": 1, "unknown": 1, "pro": 3, "staff": 10, "banned": 0} {
			got := 0
			for range 10 {
				if _, err := s.Acquire(s.Context(), core.Request{Key: "of " + plan, Plan: plan}); err == nil {
					got++
				}
			}
			equal(s, "the number admitted on plan "+plan, got, want)
		}
	},
	"blocked is never": func(s *subject) {
		s.with(core.PerHour(5), core.Blocked())
		equal(s, "Never", s.refusal(s.Context(), 1).Never, true)
		s.remain(5, 0)
	},
	"a shadow reports and passes": func(s *subject) {
		var events []core.Event
		s.configure(core.Config{
			Policy:  core.Policy{core.PerHour(1).Shadow()},
			Observe: func(e core.Event) { events = append(events, e) },
		})
		s.passes(2, 2)
		s.acquire(1)
		equal(s, "the number of events", len(events), 2)
		equal(s, "the event", events[1], core.Event{Kind: core.ShadowRefused, Name: "api", Context: s.Context(), Key: key, Usage: events[1].Usage, Err: events[1].Err})
		equal(s, "its error is ErrLimited", errors.Is(events[1].Err, core.ErrLimited), true)
		stats := s.Stats()
		equal(s, "the counts", [3]uint64{stats.Admitted, stats.Refused, stats.ShadowRefused}, [3]uint64{3, 0, 2})
	},
	"a shadow is charged only what it would admit": func(s *subject) {
		s.with(core.FixedWindow(1, time.Hour).Shadow(), core.Semaphore(1).Shadow(), core.LeakyBucket(1, time.Hour).Shadow())
		s.acquire(1)
		settle(s.acquire(1), 0)
		s.remain(0, 0, 0)
		equal(s, "the time waited", time.Since(s.start), 0)
	},
	"Observe may call the limiter": func(s *subject) {
		seen := 0
		s.configure(core.Config{Policy: core.Policy{core.PerHour(1)}, Observe: func(e core.Event) {
			seen++
			s.remain(0)
			equal(s, "Reset", s.Reset(s.Context(), core.Request{Key: e.Key}), nil)
			s.update(core.PerHour(1))
		}})
		s.passes(2, 4)
		equal(s, "the refusals seen", seen, 2)
		equal(s, "the refusals counted", s.Stats().Refused, 2)
	},
	"a semaphore is never overfull": func(s *subject) {
		s.configure(core.Config{Policy: core.Policy{core.Semaphore(10).Queue(1000)}, MaxWait: time.Minute})
		var inside, done atomic.Int32
		var wg sync.WaitGroup
		for range 1000 {
			wg.Go(func() {
				permit, err := s.Acquire(s.Context(), core.Request{Key: key, Cost: 7})
				if err != nil {
					return
				}
				defer permit.Release()
				if n := inside.Add(1); n > 10 {
					s.Errorf("%d are inside", n)
				}
				time.Sleep(5 * ms)
				inside.Add(-1)
				done.Add(1)
			})
		}
		wg.Wait()
		equal(s, "the number served", done.Load(), 1000)
		s.remain(10)
	},
	"slots are freed once": func(s *subject) {
		s.with(core.Semaphore(2), core.PerHour(5))
		first := s.acquire(1)
		s.acquire(1)
		s.refusedFor(time.Second, 1)
		first.ReleaseSlots()
		s.remain(1, 3)
		settle(first, 0)
		settle(first, 3)
		s.remain(1, 4)
		s.passes(3, 3) // Allow keeps no slot
		new(core.Permit).Release()
	},
	"a caller that has gone is not charged": func(s *subject) {
		s.with(core.PerHour(1))
		ctx, cancel := context.WithCancel(s.Context())
		cancel()
		_, err := s.Acquire(ctx, core.Request{Key: key})
		equal(s, "the error", err, context.Canceled)
		s.remain(1)
	},
}
