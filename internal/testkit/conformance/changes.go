package conformance

import (
	"time"

	"github.com/sluice/sluice/core"
)

var changeCases = map[string]func(*subject){
	"a raised limit helps at once": func(s *subject) {
		s.configure(core.Config{Policy: core.Policy{core.PerHour(2)}, Plans: core.Plans{"pro": {core.PerHour(10)}}})
		s.passes(2, 3)
		permit, err := s.Acquire(s.Context(), core.Request{Key: key, Plan: "pro"})
		equal(s, "the error", err, nil)
		equal(s, "what remains", permit.Usage().Remaining, 7)
	},
	"a lowered limit caps the usage": func(s *subject) {
		s.with(core.PerHour(1000))
		s.acquire(1000)
		s.update(core.PerHour(2))
		s.refusedFor(30*time.Minute, 1)
		s.at(30 * time.Minute)
		s.passes(1, 2)
	},
	"a smaller plan does not refill a larger one": func(s *subject) {
		s.configure(core.Config{Policy: core.Policy{core.PerSecond(1).Burst(100)}, Plans: core.Plans{"small": {core.PerSecond(2)}}})
		visitSmall := func() {
			_, _ = s.Acquire(s.Context(), core.Request{Key: key, Plan: "small"}) // admitted or not
		}
		s.passes(100, 100)
		visitSmall()
		s.passes(0, 10)
		visitSmall()
		s.at(10 * time.Second) // the small bucket has long been full
		visitSmall()
		s.remain(10)
		s.passes(10, 100)
		visitSmall()
		equal(s, "Reset", s.Reset(s.Context(), core.Request{Key: key}), nil)
		s.passes(100, 101)
	},
	"usage carries over in every kind": func(s *subject) {
		policy := func(n int) core.Policy {
			return core.Policy{core.PerHour(n), core.FixedWindow(n, time.Hour), core.SlidingWindow(n, time.Hour), core.Semaphore(n)}
		}
		s.with(policy(2)...)
		first := s.acquire(1)
		s.acquire(1)
		s.update(policy(10)...)
		s.remain(8, 8, 8, 8)
		s.passes(1, 1)
		settle(first, 0)
		s.remain(8, 8, 8, 9)
	},
	"usage outlives a kill switch, and not a new period": func(s *subject) {
		s.with(core.PerHour(2))
		s.passes(2, 3)
		s.update(core.Blocked())
		s.update(core.PerHour(2))
		s.passes(0, 1)
		s.update(core.PerMinute(2))
		s.passes(2, 3)
	},
	"a leaky bucket takes a new rate": func(s *subject) {
		s.with(core.LeakyBucket(1, time.Second))
		s.acquire(1)
		s.update(core.LeakyBucket(10, time.Second))
		s.acquire(1)
		s.acquire(1)
		equal(s, "the third caller's turn", time.Since(s.start), 200*ms)
	},
	"Reset forgets usage under every plan, and not held slots": func(s *subject) {
		s.configure(core.Config{
			Policy: core.Policy{core.PerHour(1), core.SlidingWindow(1, time.Hour), core.Semaphore(2)},
			Plans:  core.Plans{"other": {core.FixedWindow(1, day)}},
		})
		permit := s.acquire(1)
		equal(s, "another key's call", s.Allow(s.Context(), "another"), true)
		equal(s, "Reset", s.Reset(s.Context(), core.Request{Key: key, Plan: "other"}), nil)
		s.remain(1, 1, 1)
		s.passes(1, 2)
		permit.Release()
		s.remain(0, 0, 2)
		equal(s, "another key's call", s.Allow(s.Context(), "another"), false)
	},
}
