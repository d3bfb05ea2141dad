// Package conformance is the one suite of tests that every store must pass. It goes through core's
// public API, in virtual time.
package conformance

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/core"
)

// A Store is the subject of the suite.
type Store struct {
	// Open returns an empty store, or nil for memory. It is called inside a synctest bubble.
	Open func(*testing.T) core.Store
	// Tick is the resolution of the store's clock.
	Tick time.Duration
}

// Run runs the suite.
func Run(t *testing.T, store Store) {
	for _, group := range []map[string]func(*subject){
		rateCases, policyCases, costCases, changeCases, queueCases, provisionalCases,
		quotaCases, banCases, warningCases,
	} {
		for name, test := range group {
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					test(&subject{T: t, store: store.Open(t), tick: store.Tick, start: time.Now()})
				})
			})
		}
	}
}

// key is the key of every request that does not need another.
const key = "k"

// A subject is a limiter under test, with the verbs that the cases are told in.
type subject struct {
	*testing.T
	*core.Limiter
	store core.Store
	tick  time.Duration
	start time.Time
}

func (s *subject) with(limits ...core.Limit) { s.configure(core.Config{Policy: limits}) }

func (s *subject) configure(cfg core.Config) {
	cfg.Name, cfg.Store = "api", s.store
	s.Limiter = core.MustNew(cfg)
}

func (s *subject) update(limits ...core.Limit) {
	s.Helper()
	if err := s.Update(limits, nil); err != nil {
		s.Fatal(err)
	}
}

// at sleeps until so long after the start of the case.
func (s *subject) at(d time.Duration) { time.Sleep(time.Until(s.start.Add(d))) }

// passes makes the calls at once and checks how many are admitted.
func (s *subject) passes(want, calls int) {
	s.Helper()
	if got := s.allowed(calls); got != want {
		s.Fatalf("at %v: %d of %d calls passed, want %d", time.Since(s.start), got, calls, want)
	}
}

func (s *subject) allowed(calls int) (n int) {
	for range calls {
		if s.Allow(s.Context(), key) {
			n++
		}
	}
	return n
}

func (s *subject) acquire(cost int) *core.Permit {
	s.Helper()
	permit, err := s.Acquire(s.Context(), core.Request{Key: key, Cost: cost})
	if err != nil {
		s.Fatalf("at %v: cost %d: %v", time.Since(s.start), cost, err)
	}
	return &permit
}

func settle(permit *core.Permit, cost int) {
	permit.SetCost(cost)
	permit.Release()
}

func (s *subject) refusal(ctx context.Context, cost int) *core.RefusedError {
	s.Helper()
	before := time.Now()
	_, err := s.Acquire(ctx, core.Request{Key: key, Cost: cost})
	refused, ok := errors.AsType[*core.RefusedError](err)
	if !ok || !errors.Is(err, core.ErrLimited) || time.Since(before) > 0 {
		s.Fatalf("at %v: cost %d: got %v after %v, want a refusal at once", before.Sub(s.start), cost, err, time.Since(before))
	}
	return refused
}

// refusedFor checks that a request is refused, with this RetryAfter.
func (s *subject) refusedFor(want time.Duration, cost int) {
	s.Helper()
	if got := s.refusal(s.Context(), cost); got.RetryAfter != want || got.Never {
		s.Fatalf("at %v: %v, want a retry after %v", time.Since(s.start), got, want)
	}
}

// remain checks what remains of each limit.
func (s *subject) remain(want ...int) {
	s.Helper()
	usages, err := s.Peek(s.Context(), core.Request{Key: key})
	if err != nil || len(usages) != len(want) {
		s.Fatalf("Peek: %v, %v", usages, err)
	}
	for i, u := range usages {
		if u.Remaining != want[i] {
			s.Fatalf("at %v: %d remain of %v, want %d", time.Since(s.start), u.Remaining, u.Limit, want[i])
		}
	}
}

func equal[T comparable](s *subject, what string, got, want T) {
	s.Helper()
	if got != want {
		s.Fatalf("%s is %v, want %v", what, got, want)
	}
}
