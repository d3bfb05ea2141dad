package breaker_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/breaker"
)

func TestTimeLeft(t *testing.T) {
	withRig(t, breaker.Config{OpenFor: 30 * time.Second}, func(r *rig) {
		r.trip()
		time.Sleep(10 * time.Second)
		r.wantRefused(r.get(hostA), 20*time.Second)
		equal(t, "circuit", r.circuit(hostA), breaker.Circuit{
			Key: hostA, State: breaker.Open, TimeLeft: 20 * time.Second,
			Counts: breaker.Counts{Failures: 5, Refusals: 1},
		})
		time.Sleep(20*time.Second - 1)
		r.wantRefused(r.get(hostA), 1)
		time.Sleep(time.Nanosecond)
		r.wantStatus(r.calls(1, ok), 200)
		r.wantState(breaker.Closed)
	})
}

func TestOpenTimeGrowsWhileProbesFail(t *testing.T) {
	for name, failure := range map[string]reply{"500": down, "timeout": hung, "body breaks off": breaksOff} {
		t.Run(name, func(t *testing.T) {
			withRig(t, breaker.Config{}, func(r *rig) {
				r.trip()
				for _, want := range []time.Duration{10, 20, 40, 60, 60} {
					r.wantRefused(r.get(hostA), want*time.Second)
					time.Sleep(want * time.Second)
					r.calls(1, failure)
				}
				time.Sleep(time.Minute)
				r.calls(1, ok)
				r.trip()
				r.wantRefused(r.get(hostA), 10*time.Second)
			})
		})
	}
}

// withHalfOpen runs a test on a circuit that is ready for its probe.
func withHalfOpen(t *testing.T, cfg breaker.Config, test func(*rig)) {
	t.Helper()
	withRig(t, cfg, func(r *rig) {
		r.trip()
		time.Sleep(10 * time.Second)
		test(r)
	})
}

func TestOneProbeAtATime(t *testing.T) {
	withHalfOpen(t, breaker.Config{}, func(r *rig) {
		r.answer(after(5*time.Second, ok))
		go together(100, func() { r.get(hostA) })
		synctest.Wait()
		r.wantArrived(5 + 1)
		r.wantRefused(r.get(hostA), time.Second)
		time.Sleep(6 * time.Second)
		r.wantState(breaker.Closed)
	})
}

func TestHalfOpenNeverSticks(t *testing.T) {
	var panicking reply = func(*http.Request) (*http.Response, error) { panic("boom") }
	cfg := breaker.Config{
		Timeout: breaker.Off,
		IsFailure: func(resp *http.Response, err error) bool {
			if resp.StatusCode == http.StatusTeapot {
				panic("boom")
			}
			return breaker.DefaultIsFailure(resp, err)
		},
	}
	for name, probe := range map[string]func(*rig){
		"hangs": func(r *rig) {
			r.answer(hung)
			go r.get(hostA)
			time.Sleep(10 * time.Second)
		},
		"is cancelled": func(r *rig) {
			r.answer(hung)
			r.getAndCancel(time.Second, hostA)
		},
		"panics":              func(r *rig) { equal(r.T, "panic", panics(func() { r.calls(1, panicking) }), "boom") },
		"panics in IsFailure": func(r *rig) { equal(r.T, "panic", panics(func() { r.calls(1, status(418)) }), "boom") },
		"streams for ever": func(r *rig) {
			r.answer(stalls)
			body := r.hold(hostA)
			r.Cleanup(func() { body.Close() })
		},
	} {
		t.Run(name, func(t *testing.T) {
			withHalfOpen(t, cfg, func(r *rig) {
				r.Cleanup(synctest.Wait)
				probe(r)
				r.wantStatus(r.calls(1, ok), 200)
				r.wantState(breaker.Closed)
			})
		})
	}
}

func TestSlowProbeStillDecides(t *testing.T) {
	withHalfOpen(t, breaker.Config{}, func(r *rig) {
		r.answer(after(25*time.Second, ok))
		var wg sync.WaitGroup
		defer wg.Wait()
		for range 13 {
			wg.Go(func() { r.get(hostA) })
			time.Sleep(2 * time.Second)
		}
		r.wantArrived(5 + 3)
		r.wantState(breaker.Closed)
	})
}

func TestOnStateChangeMayUseTheTransport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *rig
		var log []string
		r = newRig(t, breaker.Config{OnStateChange: func(key string, from, to breaker.State) {
			equal(t, "state seen by OnStateChange", r.circuit(key).State, to)
			if to == breaker.HalfOpen {
				r.calls(1, ok)
			}
			log = append(log, fmt.Sprint(from, " to ", to))
		}})
		r.trip()
		time.Sleep(10 * time.Second)
		r.wantStatus(r.get(hostA), 200)
		equal(t, "changes", strings.Join(log, ", "), "closed to open, open to half-open, half-open to closed")
	})
}

func TestPanicInOnStateChangeLeavesTheCircuitWorking(t *testing.T) {
	cfg := breaker.Config{Failures: 1, OnStateChange: func(_ string, _, to breaker.State) { panic(to) }}
	withRig(t, cfg, func(r *rig) {
		equal(t, "panic", panics(func() { r.calls(1, down) }), "open")
		time.Sleep(10 * time.Second)
		equal(t, "panic", panics(func() { r.calls(1, ok) }), "half-open")
		equal(t, "panic", panics(func() { r.calls(1, ok) }), "closed")
		r.wantStatus(r.get(hostA), 200)
	})
}

func TestChangesAreToldInOrderUnderContention(t *testing.T) {
	last, changes := breaker.Closed, 0
	cfg := breaker.Config{Failures: 1, OpenFor: time.Millisecond, OnStateChange: func(_ string, from, to breaker.State) {
		if from != last {
			t.Errorf("a change from %v follows one to %v", from, last)
		}
		last = to
		changes++
	}}
	withRig(t, cfg, func(r *rig) {
		r.answer(func(req *http.Request) (*http.Response, error) {
			return []reply{ok, ok, down, breaksOff}[r.arrived.Load()%4](req)
		})
		together(8, func() {
			for range 200 {
				r.get(hostA)
				time.Sleep(time.Millisecond)
			}
		})
		totals := r.Totals()
		equal(t, "calls counted", totals.Successes+totals.Failures+totals.Refusals, 8*200)
		equal(t, "many changes", changes > 20, true)
	})
}
