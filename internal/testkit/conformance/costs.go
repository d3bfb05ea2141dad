package conformance

import (
	"math"
	"time"

	"github.com/sluice/sluice/core"
)

var costCases = map[string]func(*subject){
	"a cost above the limit is never": func(s *subject) {
		s.with(core.PerSecond(1).Burst(5), core.FixedWindow(5, time.Hour), core.SlidingWindow(5, time.Hour))
		for _, cost := range []int{6, math.MaxInt} {
			refused := s.refusal(s.Context(), cost)
			equal(s, "Never", refused.Never, true)
			equal(s, "RetryAfter", refused.RetryAfter, 0)
		}
		s.remain(5, 5, 5)
	},
	"a cost is settled down and up": func(s *subject) {
		s.with(core.PerHour(10), core.FixedWindow(10, time.Hour), core.SlidingWindow(10, time.Hour))
		settle(s.acquire(4), 1)
		s.remain(9, 9, 9)
		settle(s.acquire(4), 0)
		s.remain(9, 9, 9)
		settle(s.acquire(1), 5)
		s.remain(4, 4, 4)
		settle(s.acquire(1), -1)
		s.remain(3, 3, 3)
	},
	"a request is decided by the revision that it is put to": func(s *subject) {
		s.with(core.PerHour(5))
		before := s.Revision()
		s.update(core.Blocked(), core.Semaphore(1).Queue(1))
		equal(s, "the old revision queues", before.Queues(), false)
		equal(s, "the new revision queues", s.Revision().Queues(), true)
		equal(s, "the error", before.Acquire(s.Context(), &core.Request{Key: key}, new(core.Permit)), nil)
		s.passes(0, 1)
	},
	"debt is paid off": func(s *subject) {
		s.with(core.PerSecond(1).Burst(5))
		settle(s.acquire(1), 20)
		s.remain(0)
		s.refusedFor(16*time.Second, 1)
	},
	"a huge late cost does not wrap around": func(s *subject) {
		s.with(core.PerHour(2), core.FixedWindow(2, time.Hour), core.SlidingWindow(2, time.Hour))
		first, second := s.acquire(1), s.acquire(1)
		settle(first, math.MaxInt)
		settle(second, math.MaxInt)
		s.remain(0, 0, 0)
		s.at(year)
		s.remain(0, 2, 2)
	},
	"a refund never overfills a bucket": func(s *subject) {
		s.with(core.PerSecond(5))
		permit := s.acquire(5)
		s.at(600 * ms)
		settle(permit, 0)
		s.passes(5, 10)
	},
	"tokens that have come back are not refunded again": func(s *subject) {
		s.with(core.PerSecond(5))
		permit := s.acquire(5)
		s.at(time.Second)
		s.passes(5, 10)
		settle(permit, 0)
		s.passes(0, 10)
	},
	"a refund never credits a later window": func(s *subject) {
		s.with(core.FixedWindow(3, time.Minute), core.SlidingWindow(3, time.Minute), core.FixedWindow(3, time.Minute).Aligned(time.UTC))
		permit := s.acquire(2)
		s.at(61 * time.Second)
		s.passes(3, 3)
		settle(permit, 0)
		s.remain(0, 0, 0)
	},
	"a refund finds its place in a merged window": func(s *subject) {
		s.with(core.SlidingWindow(100, 30*time.Second))
		permit := s.acquire(40)
		s.at(100 * ms)
		s.acquire(10)
		s.at(10 * time.Second)
		s.acquire(5)
		settle(permit, 0)
		s.remain(85)
		s.at(31 * time.Second)
		s.remain(95)
	},
	"a leaky bucket's cost is slots, never refunded": func(s *subject) {
		s.with(core.LeakyBucket(10, time.Second))
		settle(s.acquire(3), 0)
		settle(s.acquire(4), 5)
		equal(s, "the second caller's turn", time.Since(s.start), 300*ms)
		s.acquire(1)
		equal(s, "the third caller's turn", time.Since(s.start), 800*ms)
	},
}
