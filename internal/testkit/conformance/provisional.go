package conformance

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core"
)

var (
	login = core.Request{Key: key, Provisional: true}

	loginPolicies = []core.Policy{
		{core.SlidingWindow(5, 15*time.Minute)},
		{core.FixedWindow(5, time.Hour)},
		{core.PerHour(5)},
		{core.PerHour(5).Queue(3)},
		{core.PerHour(5), core.Semaphore(2).Queue(100)},
		{core.PerHour(5), core.FixedWindow(50, time.Hour), core.SlidingWindow(7, time.Hour), core.PerHour(1).Shadow()},
	}
)

// logins makes 40 provisional requests at once. Each takes 100 ms and is settled at the cost.
func (s *subject) logins(cost int) (admitted int32) {
	var count atomic.Int32
	var wg sync.WaitGroup
	for range 40 {
		wg.Go(func() {
			permit, err := s.Acquire(s.Context(), login)
			if refused, ok := errors.AsType[*core.RefusedError](err); ok && !refused.Unsettled && refused.RetryAfter > time.Minute {
				return
			} else if err != nil {
				s.Errorf("got %v, want a permit or a final refusal", err)
				return
			}
			count.Add(1)
			time.Sleep(100 * ms)
			settle(&permit, cost)
		})
	}
	wg.Wait()
	return count.Load()
}

// unsettled checks that the caller was refused as Unsettled, and when.
func (s *subject) unsettled(c *caller, at time.Duration) {
	s.Helper()
	s.fail([]*caller{c}, core.ErrLimited, at)
	if refused, _ := errors.AsType[*core.RefusedError](c.err); !refused.Unsettled || refused.RetryAfter != time.Second {
		s.Fatalf("got %+v, want Unsettled and a retry after 1s", *refused)
	}
}

var provisionalCases = map[string]func(*subject){
	"parallel successes all pass, and parallel failures stop at the limit": func(s *subject) {
		for _, policy := range loginPolicies {
			var events atomic.Int32
			s.configure(core.Config{Policy: policy, Observe: func(e core.Event) {
				if e.Kind == core.Refused {
					events.Add(1)
				}
			}})
			start := time.Now()
			equal(s, policy.String()+": successes", s.logins(0), 40)
			equal(s, policy.String()+": failures", s.logins(1), 5)
			equal(s, "nobody waited for MaxWait", time.Since(start) < 5*time.Second, true)
			equal(s, "Admitted", s.Stats().Admitted, 45)
			equal(s, "Refused", s.Stats().Refused, 35)
			equal(s, "the refusals observed", events.Load(), 35)
			time.Sleep(2 * time.Hour)
		}
	},
	"the wait for a refund ends at MaxWait or the deadline": func(s *subject) {
		s.with(core.FixedWindow(1, time.Hour))
		held := s.arriveWith(s.Context(), 1, login)[0]
		soon, cancel := context.WithTimeout(s.Context(), 2*time.Second)
		defer cancel()
		leaves, leave := context.WithCancel(s.Context())
		time.AfterFunc(time.Second, leave)
		patient, hurried, gone := s.arriveWith(s.Context(), 1, login), s.arriveWith(soon, 1, login), s.arriveWith(leaves, 1, login)
		s.fail(gone, context.Canceled, time.Second)
		s.unsettled(hurried[0], 2*time.Second-1)
		s.unsettled(patient[0], 10*time.Second)
		held.permit.Release()
	},
	"a refusal that no refund can lift comes at once": func(s *subject) {
		for _, limit := range []core.Limit{core.PerHour(10), core.FixedWindow(10, time.Hour), core.SlidingWindow(10, time.Hour)} {
			s.with(limit)
			debtor, held := s.acquire(1), s.arriveWith(s.Context(), 1, login)[0]
			s.turns(s.arriveWith(s.Context(), 1, core.Request{Key: key, Cost: 11, Provisional: true}), refused)
			settle(debtor, 10)
			s.turns(s.arriveWith(s.Context(), 1, login), refused)
			held.permit.Release()
		}
		s.with(core.PerMinute(1), core.Semaphore(1))
		held := s.arriveWith(s.Context(), 1, login)[0]
		s.turns(s.arriveWith(s.Context(), 1, login), refused)
		held.permit.Release()
	},
	"a small request waits for a large estimate": func(s *subject) {
		s.with(core.FixedWindow(100, time.Hour))
		other, large := s.acquire(1), s.arriveWith(s.Context(), 1, core.Request{Key: key, Cost: 90, Provisional: true})[0]
		settle(other, 50)
		small := s.arriveWith(s.Context(), 1, login)
		s.at(1005 * ms)
		settle(&large.permit, 10)
		s.turns(small, 1005*ms)
		small[0].permit.Release()
	},
	"a waiter for a refund takes a token that comes back first": func(s *subject) {
		s.with(core.PerSecond(1))
		callers := s.arriveWith(s.Context(), 3, login)
		s.turns(callers, 0, time.Second, 2*time.Second)
		for _, c := range callers {
			c.permit.Release()
		}
	},
	"open charges do not count against MaxKeys": func(s *subject) {
		s.configure(core.Config{Policy: core.Policy{core.PerHour(5)}, MaxKeys: 2})
		for i := range 200 {
			permit, err := s.Acquire(s.Context(), core.Request{Key: strconv.Itoa(i), Provisional: true})
			equal(s, "the error", err, nil)
			defer permit.Release()
		}
	},
	"only so many wait for a refund": func(s *subject) {
		s.with(core.PerHour(1))
		ctx, leave := context.WithCancel(s.Context())
		callers := s.arriveWith(ctx, 1002, login)
		s.unsettled(callers[1001], refused)
		leave()
		s.fail(callers[1:1001], context.Canceled, 0)
		callers[0].permit.Release()
	},
}
