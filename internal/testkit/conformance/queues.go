package conformance

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/core"
)

// refused stands in a list of turns for a caller that was refused at once.
const refused = time.Duration(-1)

// A caller is an Acquire in a goroutine of its own.
type caller struct {
	done   chan struct{}
	permit core.Permit
	err    error
	turn   time.Duration // when it returned, from the start of the case
}

// arrive starts n callers, one after another at the same instant.
func (s *subject) arrive(ctx context.Context, n int) []*caller {
	return s.arriveWith(ctx, n, core.Request{Key: key})
}

func (s *subject) arriveWith(ctx context.Context, n int, req core.Request) []*caller {
	callers := make([]*caller, n)
	for i := range callers {
		c, arrived := &caller{done: make(chan struct{})}, time.Now()
		callers[i] = c
		go func() {
			defer close(c.done)
			c.permit, c.err = s.Acquire(ctx, req)
			if c.turn = time.Since(s.start); errors.Is(c.err, core.ErrLimited) && time.Since(arrived) == 0 {
				c.turn = refused
			}
		}()
		synctest.Wait()
	}
	return callers
}

// turns checks when each caller is admitted.
func (s *subject) turns(callers []*caller, want ...time.Duration) {
	s.Helper()
	var got []time.Duration
	for _, c := range callers {
		if <-c.done; c.err != nil && c.turn != refused {
			s.Fatalf("at %v: %v", c.turn, c.err)
		}
		got = append(got, c.turn)
	}
	if !slices.Equal(got, want) {
		s.Fatalf("the turns are %v, want %v", got, want)
	}
}

// fail checks that the callers return the error at that time.
func (s *subject) fail(callers []*caller, want error, at time.Duration) {
	s.Helper()
	for _, c := range callers {
		if <-c.done; !errors.Is(c.err, want) || c.turn != at {
			s.Fatalf("got %v at %v, want %v at %v", c.err, c.turn, want, at)
		}
	}
}

var queueCases = map[string]func(*subject){
	"a leaky bucket spaces evenly and is bounded": func(s *subject) {
		s.with(core.LeakyBucket(10, time.Second).Queue(2))
		callers := s.arrive(s.Context(), 100)
		s.refusedFor(100*ms, 1)
		s.turns(callers, append([]time.Duration{0, 100 * ms, 200 * ms}, slices.Repeat([]time.Duration{refused}, 97)...)...)
		s.at(300 * ms)
		s.turns(s.arrive(s.Context(), 1), 300*ms)
	},
	"a leaky bucket saves nothing up": func(s *subject) {
		s.with(core.LeakyBucket(10, time.Second))
		s.turns(s.arrive(s.Context(), 2), 0, 100*ms)
		s.at(time.Minute)
		s.turns(s.arrive(s.Context(), 3), time.Minute, time.Minute+100*ms, time.Minute+200*ms)
	},
	"a token bucket's queue is in order": func(s *subject) {
		s.with(core.PerSecond(2).Queue(3))
		s.turns(s.arrive(s.Context(), 6), 0, 0, 500*ms, 1000*ms, 1500*ms, refused)
		stats := s.Stats()
		equal(s, "the counts", [2]uint64{stats.Admitted, stats.Refused}, [2]uint64{5, 1})
	},
	"a fixed window's queue, to the very end of MaxWait": func(s *subject) {
		s.with(core.FixedWindow(2, 5*time.Second).Queue(9))
		s.turns(s.arrive(s.Context(), 7), 0, 0, 5*time.Second, 5*time.Second, 10*time.Second, 10*time.Second, refused)
	},
	"a sliding window's queue": func(s *subject) {
		s.with(core.SlidingWindow(2, time.Second).Queue(3))
		s.acquire(1)
		s.at(300 * ms)
		s.turns(s.arrive(s.Context(), 5), 300*ms, 1000*ms, 1300*ms, 2000*ms, refused)
	},
	"a semaphore's queue is in order": func(s *subject) {
		s.with(core.Semaphore(1).Queue(2))
		callers := s.arrive(s.Context(), 4)
		for _, c := range callers[:3] {
			<-c.done
			time.Sleep(time.Second)
			c.permit.Release()
		}
		s.turns(callers, 0, time.Second, 2*time.Second, refused)
	},
	"nobody passes the line": func(s *subject) {
		s.with(core.PerSecond(1).Burst(3).Queue(1))
		s.acquire(3)
		go func() {
			time.Sleep(2 * time.Second)
			if s.Allow(s.Context(), key) {
				s.Error("Allow took a token that a waiter was saving up for")
			}
		}()
		s.acquire(3)
		equal(s, "the waiter's turn", time.Since(s.start), 3*time.Second)
	},
	"Allow never waits": func(s *subject) {
		s.with(core.LeakyBucket(10, time.Second))
		s.passes(1, 5)
		s.update(core.PerSecond(1).Queue(5))
		s.passes(1, 5)
		equal(s, "the time waited", time.Since(s.start), 0)
	},
	"a wait known to be too long is refused at once": func(s *subject) {
		for _, l := range []core.Limit{core.LeakyBucket(1, time.Minute), core.PerMinute(1).Queue(5), core.FixedWindow(1, time.Minute).Queue(5)} {
			s.with(l)
			s.acquire(1)
			s.refusedFor(50*time.Second, 1)
			time.Sleep(55 * time.Second)
			ctx, cancel := context.WithTimeout(s.Context(), 5*time.Second)
			equal(s, "Never", s.refusal(ctx, 1).Never, false)
			cancel()
			s.acquire(1)
		}
	},
	"cancelled waiters return at once, and the other limits are refunded": func(s *subject) {
		for _, l := range []core.Limit{core.LeakyBucket(100, time.Second), core.PerSecond(100).Burst(1).Queue(100), core.Semaphore(1).Queue(100)} {
			s.with(core.FixedWindow(1000, time.Minute), l)
			permit := s.acquire(1)
			ctx, cancel := context.WithCancel(s.Context())
			callers := s.arrive(ctx, 100)
			s.remain(899, 0)
			cancel()
			s.fail(callers, context.Canceled, time.Since(s.start))
			s.remain(999, 0)
			permit.Release()
			time.Sleep(time.Minute)
		}
	},
	"a waiter that leaves lets nobody through early": func(s *subject) {
		s.with(core.PerSecond(1).Queue(3))
		s.acquire(1)
		ctx, cancel := context.WithCancel(s.Context())
		leaver, stayers := s.arrive(ctx, 1), s.arrive(s.Context(), 2)
		cancel()
		s.fail(leaver, context.Canceled, 0)
		s.turns(append(stayers, s.arrive(s.Context(), 1)...), time.Second, 2*time.Second, 3*time.Second)
	},
	"a wait for a slot ends at MaxWait": func(s *subject) {
		s.with(core.Semaphore(1).Queue(2), core.FixedWindow(5, time.Hour))
		permit := s.acquire(1)
		s.fail(s.arrive(s.Context(), 2), core.ErrLimited, 10*time.Second)
		permit.Release()
		s.remain(1, 4)
	},
	"a permit that waited settles every limit": func(s *subject) {
		s.with(core.FixedWindow(9, time.Hour), core.FixedWindow(2, time.Second).Queue(1), core.Semaphore(3))
		s.acquire(2).Release()
		permit := s.acquire(2)
		for i, u := range permit.Usages() {
			equal(s, "what remains of "+u.Name, u.Remaining, []int{5, 0, 2}[i])
		}
		settle(permit, 1)
		s.remain(6, 1, 3)
	},
	"as many callers as slots and places are never refused": func(s *subject) {
		s.with(core.Semaphore(4).Queue(4))
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				for range 20 {
					permit, err := s.Acquire(s.Context(), core.Request{Key: key})
					if err != nil {
						s.Error(err)
					}
					time.Sleep(ms)
					permit.Release()
				}
			})
		}
		wg.Wait()
	},
	"a sliding window's queue knows a large cost's wait": func(s *subject) {
		s.with(core.SlidingWindow(2, time.Minute).Queue(1))
		s.acquire(1)
		s.at(30 * time.Second)
		s.acquire(1)
		s.at(55 * time.Second)
		s.refusedFor(25*time.Second, 2)
	},
	"an update does not lengthen a wait": func(s *subject) {
		window := core.FixedWindow(1, 12*time.Second)
		s.with(core.TokenBucket(1, 8*time.Second).Queue(1), window)
		s.acquire(1)
		s.update(core.TokenBucket(1, 8*time.Second).Queue(1))
		waiter := s.arrive(s.Context(), 1)
		s.at(4 * time.Second)
		s.update(window.Queue(1))
		s.fail(waiter, core.ErrLimited, 4*time.Second)
	},
	"waiters follow an update": func(s *subject) {
		s.with(core.Semaphore(1).Queue(5))
		callers := s.arrive(s.Context(), 5)
		s.at(time.Second)
		s.update(core.Semaphore(3).Queue(5))
		s.at(2 * time.Second)
		s.update(core.Unlimited())
		s.turns(callers, 0, time.Second, time.Second, 2*time.Second, 2*time.Second)
	},
}
