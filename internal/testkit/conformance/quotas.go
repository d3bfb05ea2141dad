package conformance

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/sluice/sluice/core"
)

// quotas are the kinds of limit that can be credited, with n a day.
func quotas(n int) []core.Limit {
	return []core.Limit{core.TokenBucket(n, day), core.FixedWindow(n, day), core.SlidingWindow(n, day), core.Monthly(n, time.UTC)}
}

// usage returns the key's use of the first limit of the policy or, with none, of the limiter's own.
func (s *subject) usage(policy ...core.Limit) core.Usage {
	s.Helper()
	usages, err := s.Peek(s.Context(), core.Request{Key: key, Policy: policy})
	equal(s, "Peek's error", err, nil)
	return usages[0]
}

func (s *subject) adjust(delta int) core.Usage {
	s.Helper()
	usages, err := s.Adjust(s.Context(), core.Request{Key: key}, delta)
	equal(s, "Adjust's error", err, nil)
	return usages[0]
}

func (s *subject) reset() {
	s.Helper()
	equal(s, "Reset's error", s.Reset(s.Context(), core.Request{Key: key}), nil)
}

// under makes the calls with a policy of their own, and returns how many are admitted.
func (s *subject) under(calls int, policy ...core.Limit) (admitted int) {
	for range calls {
		if permit, err := s.Acquire(s.Context(), core.Request{Key: key, Policy: policy}); err == nil {
			permit.Release()
			admitted++
		}
	}
	return admitted
}

var quotaCases = map[string]func(*subject){
	"a month ends on its day, or on a shorter month's last": func(s *subject) {
		s.with(core.Monthly(2, time.UTC).From(31))
		for _, days := range []time.Duration{30, 29, 31, 30} { // from 1 January 2000, a leap year
			s.passes(2, 3)
			s.refusedFor(days*day, 1)
			time.Sleep(days*day - time.Second)
			s.refusedFor(time.Second, 1)
			time.Sleep(time.Second)
		}
	},
	"a request's policy takes effect at once and keeps what was used": func(s *subject) {
		s.with(core.Blocked())
		for i := range quotas(1) {
			equal(s, "admitted of 3", s.under(5, quotas(3)[i]), 3)
			equal(s, "admitted of 10", s.under(4, quotas(10)[i]), 4)
			equal(s, "admitted of 5", s.under(1, quotas(5)[i]), 0)
			equal(s, "used", s.usage(quotas(10)[i]).Used, 7)
		}
		s.passes(0, 1)
		s.reset()
		for _, limit := range quotas(10) {
			equal(s, "used after a Reset that names no policy", s.usage(limit).Used, 0)
		}
	},
	"a request's policy shares usage with a plan, and its slice can be reused": func(s *subject) {
		s.with(core.PerHour(5))
		policy := core.Policy{core.PerHour(10), core.Semaphore(1)}
		permit, err := s.Acquire(s.Context(), core.Request{Key: key, Plan: "ignored", Policy: policy, Cost: 4})
		equal(s, "the error", err, nil)
		policy[0], policy[1] = core.PerHour(20), core.Semaphore(2)
		equal(s, "the permit's limit", permit.Usages()[0].Limit, core.PerHour(10))
		equal(s, "its name", permit.Usages()[0].Name, "api")
		settle(&permit, 2)
		equal(s, "what remains under the new numbers", s.usage(policy...).Remaining, 18)
		s.remain(3)
	},
	"a request's policy can have a queue": func(s *subject) {
		s.with(core.Unlimited())
		req := core.Request{Key: key, Policy: core.Policy{core.PerSecond(1).Queue(2)}}
		s.turns(s.arriveWith(s.Context(), 4, req), 0, time.Second, 2*time.Second, refused)
	},
	"a bad policy is an error, each time": func(s *subject) {
		s.with(core.Unlimited())
		req := core.Request{Key: key, Policy: core.Policy{core.PerSecond(1), core.Monthly(0, time.UTC)}}
		_, acquired := s.Acquire(s.Context(), req)
		_, peeked := s.Peek(s.Context(), req)
		_, adjusted := s.Adjust(s.Context(), req, 1)
		for _, err := range []error{acquired, peeked, adjusted} {
			equal(s, "the error is ErrBadPolicy", errors.Is(err, core.ErrBadPolicy), true)
		}
	},
	"usage passes the limit, and never goes below 0": func(s *subject) {
		for _, limit := range quotas(1000) {
			s.with(limit)
			settle(s.acquire(1), 1500)
			equal(s, limit.String()+": used", s.usage().Used, 1500)
			equal(s, "after 100 more", s.adjust(100).Used, 1600)
			equal(s, "the wait", s.usage().Wait, s.refusal(s.Context(), 1).RetryAfter)
			equal(s, "what remains after a credit", s.adjust(-601).Remaining, 1)
			s.passes(1, 2)
			equal(s, "used after no change", s.adjust(0).Used, 1000)
			equal(s, "used after the largest charge", s.adjust(math.MaxInt).Used > 1e7, true)
			equal(s, "used after the largest credit", s.adjust(math.MinInt).Used, 0)
			equal(s, "a credit is not saved up", s.adjust(7).Used, 7)
		}
	},
	"Adjust leaves slots and a leaky bucket's schedule": func(s *subject) {
		s.with(core.LeakyBucket(1, time.Hour).Queue(9), core.Semaphore(2), core.Unlimited())
		defer s.acquire(1).Release()
		s.adjust(3)
		s.adjust(-2)
		s.remain(6, 1, math.MaxInt)
	},
	"a credit comes off a sliding window's newest records": func(s *subject) {
		s.with(core.SlidingWindow(9, time.Hour))
		for range 3 {
			s.adjust(3)
			time.Sleep(10 * time.Minute)
		}
		u := s.adjust(-4)
		equal(s, "used", u.Used, 5)
		equal(s, "the time to the reset", u.ResetAfter, 40*time.Minute)
	},
	"a credit under smaller numbers forgives nothing that they capped": func(s *subject) {
		s.with(core.PerHour(2), core.Semaphore(1))
		defer s.acquire(2).Release()
		small := core.Policy{core.PerHour(1)}
		s.passes(0, 1)
		_, err := s.Adjust(s.Context(), core.Request{Key: key, Policy: small}, -1)
		equal(s, "Adjust's error", err, nil)
		s.passes(0, 1)
		equal(s, "used after the key has come back", s.usage(small...).Used, 1)
	},
	"a credit wakes a waiter": func(s *subject) {
		s.with(core.FixedWindow(1, 9*time.Second).Queue(1))
		callers := s.arrive(s.Context(), 2)
		s.at(time.Second)
		s.adjust(-1)
		s.turns(callers, 0, time.Second)
	},
	"Adjust on an ended context changes nothing": func(s *subject) {
		s.with(core.PerHour(5))
		ctx, cancel := context.WithCancel(s.Context())
		cancel()
		_, err := s.Adjust(ctx, core.Request{Key: key}, 1)
		equal(s, "the error", err, context.Canceled)
		s.remain(5)
	},
}
