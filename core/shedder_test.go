package core_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/core"
)

// occupy takes a permit that must be free, and returns its release.
func occupy(t *testing.T, s *core.Shedder) (release func()) {
	t.Helper()
	permit, err := s.Acquire(t.Context(), core.PriorityNormal)
	if err != nil {
		t.Fatal(err)
	}
	return permit.Release
}

func TestShedderConfigErrorsNameTheFieldAndValue(t *testing.T) {
	for want, config := range map[string]core.ShedderConfig{
		"ShedderConfig.Max is -1":      {Max: -1},
		"ShedderConfig.MaxQueue is -2": {MaxQueue: -2},
		"ShedderConfig.MaxWait is -1s": {MaxWait: -time.Second},
		`ShedderConfig.Name is "a\n"`:  {Name: "a\n"},
	} {
		if _, err := core.NewShedder(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestShedderServesHighestFirstAndRefusesLowestAndOldest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := core.MustNewShedder(core.ShedderConfig{Max: 1, MaxQueue: 4})
		release := occupy(t, s)
		fates := make(chan string, 7)
		for _, caller := range []struct {
			name     string
			priority core.Priority
		}{{"low1", core.PriorityLow}, {"low2", -9}, {"high", 9}, {"normal1", 0}, {"normal2", 0}, {"normal3", 0}, {"low3", core.PriorityLow}} {
			go func() {
				permit, err := s.Acquire(t.Context(), caller.priority)
				defer permit.Release()
				if errors.Is(err, core.ErrOverloaded) {
					caller.name += " refused"
				}
				fates <- caller.name
			}()
			time.Sleep(time.Millisecond)
		}
		if got, want := s.Stats(), (core.ShedderStats{Limit: 1, InFlight: 1, Queued: 4, Admitted: 1, Refused: 3}); got != want {
			t.Errorf("stats are %+v, want %+v", got, want)
		}
		release()
		for _, want := range []string{"low1 refused", "low2 refused", "low3 refused", "high", "normal3", "normal2", "normal1"} {
			if got := <-fates; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
}

func TestShedderServesTheOldestFirstWhileNobodyIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := core.MustNewShedder(core.ShedderConfig{Max: 1})
		release := occupy(t, s)
		served := make(chan int, 3)
		for i := range cap(served) {
			go func() {
				defer occupy(t, s)()
				served <- i
			}()
			time.Sleep(time.Second)
		}
		release()
		for want := range cap(served) {
			if got := <-served; got != want {
				t.Errorf("served caller %d, want %d", got, want)
			}
		}
	})
}

func TestShedderRefusesAtMaxWaitAndTellsObserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s *core.Shedder
		var events []core.Event
		s = core.MustNewShedder(core.ShedderConfig{Name: "db", Max: 1, MaxWait: time.Second, Observe: func(e core.Event) {
			if s.Stats().Refused == 1 { // under no lock
				events = append(events, e)
			}
		}})
		defer occupy(t, s)()
		start := time.Now()
		if _, err := s.Acquire(t.Context(), core.PriorityHigh); !errors.Is(err, core.ErrOverloaded) || time.Since(start) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		if want := []core.Event{{Kind: core.Refused, Name: s.Name(), Context: t.Context(), Err: core.ErrOverloaded}}; !slices.Equal(events, want) || s.Name() != "db" {
			t.Errorf("events are %+v", events)
		}
	})
}

func TestShedderWaiterLeavesWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := core.MustNewShedder(core.ShedderConfig{Max: 1})
		release := occupy(t, s)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		start := time.Now()
		if _, err := s.Acquire(ctx, 0); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Millisecond {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		release()
		if _, err := s.Acquire(ctx, 0); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with a free slot and an expired context, got %v", err)
		}
		if got, want := s.Stats(), (core.ShedderStats{Limit: 1, Admitted: 1, Abandoned: 1}); got != want {
			t.Errorf("stats are %+v, want %+v", got, want)
		}
	})
}

func TestShedderKeepsItsBooksWhateverCallersDo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ceiling, callers, calls = 40, 200, 40
		s := core.MustNewShedder(core.ShedderConfig{Max: ceiling, MaxQueue: 100})
		var inside, admitted, refused atomic.Int64
		var wg sync.WaitGroup
		for seed := range uint64(callers) {
			random := rand.New(rand.NewPCG(seed, 0))
			call := func() {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+random.IntN(600))*time.Millisecond)
				defer cancel()
				permit, err := s.AcquireFor(ctx, core.Work{Route: fmt.Sprint(random.IntN(5)), Key: fmt.Sprint(random.IntN(9)), Priority: core.Priority(random.IntN(3) - 1)})
				defer permit.Release()
				if errors.Is(err, core.ErrOverloaded) {
					refused.Add(1)
				}
				if err != nil {
					return
				}
				admitted.Add(1)
				if inside.Add(1) > ceiling {
					t.Error("more than Max are inside")
				}
				for range random.IntN(4) {
					[]func(){permit.Pause, permit.Resume, permit.Fail}[random.IntN(3)]()
					time.Sleep(time.Millisecond << random.IntN(1+int(admitted.Load()/100%12)))
				}
				inside.Add(-1)
				[]func(){permit.Release, permit.ReleaseSlots}[random.IntN(2)]()
			}
			wg.Go(func() {
				for range calls {
					call()
				}
			})
		}
		wg.Wait()
		time.Sleep(time.Minute)
		want := core.ShedderStats{Limit: ceiling, Admitted: uint64(admitted.Load()), Refused: uint64(refused.Load())}
		want.Abandoned = callers*calls - want.Admitted - want.Refused
		if got := s.Stats(); got != want {
			t.Errorf("stats are %+v, want %+v", got, want)
		}
	})
}

func TestShedderForgetsALateRequestAfterAQuietMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := core.MustNewShedder(core.ShedderConfig{})
		for _, latency := range []time.Duration{time.Millisecond, time.Millisecond, time.Second} {
			release := occupy(t, s)
			time.Sleep(latency)
			release()
			time.Sleep(time.Minute)
		}
		if limited := s.Stats().Limited(); len(limited) > 0 {
			t.Errorf("after a quiet minute, %+v is limited", limited)
		}
		defer occupy(t, s)()
		if limited := s.Stats().Limited(); len(limited) > 0 {
			t.Errorf("with the next request, %+v is limited", limited)
		}
	})
}

func TestShedderIsNotFooledByPermitsThatAreHeldForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := core.MustNewShedder(core.ShedderConfig{})
		var wg sync.WaitGroup
		for i := range 2000 {
			if i%500 == 0 { // the first are there before anything is known
				for range 300 {
					defer occupy(t, s)()
				}
			}
			wg.Go(func() {
				permit, _ := s.Acquire(t.Context(), 0)
				time.Sleep(20 * time.Millisecond)
				permit.Release()
			})
			time.Sleep(5 * time.Millisecond)
		}
		wg.Wait()
		if got := s.Stats(); got.Refused != 0 || got.Limit != 0 || got.InFlight != 1200 {
			t.Errorf("stats are %+v", got)
		}
	})
}

func TestShedderAdmitsWithoutAllocating(t *testing.T) {
	s, ctx := core.MustNewShedder(core.ShedderConfig{}), t.Context()
	if allocs := testing.AllocsPerRun(1000, func() {
		permit, _ := s.Acquire(ctx, core.PriorityNormal)
		permit.Release()
	}); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
