package breaker_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/breaker"
)

func TestDefaultKey(t *testing.T) {
	for url, want := range map[string]string{
		"https://a.example/path":                    hostA,
		"HTTPS://A.Example:443":                     hostA,
		"https://a.example:":                        hostA,
		"https://user:hunter2@a.example/?token=abc": hostA,
		"http://a.example:80":                       "http://a.example",
		"http://a.example:443":                      "http://a.example:443",
		"https://a.example:8443":                    "https://a.example:8443",
		"http://[2001:DB8::80]:80":                  "http://[2001:db8::80]",
		"unix://Socket/path":                        "unix://socket",
	} {
		withRig(t, breaker.Config{}, func(r *rig) {
			r.get(url)
			equal(t, "key of "+url, r.keys(), want)
			equal(t, "error", r.ForceOpen(url), nil)
			r.wantError(r.get(want), breaker.ErrOpen)
		})
	}
}

func TestOwnKey(t *testing.T) {
	byPath := func(req *http.Request) string { return req.URL.Path }
	withRig(t, breaker.Config{Key: byPath, Failures: 1}, func(r *rig) {
		r.answer(inTurn(down, ok))
		r.get(hostA + "/Search")
		r.wantError(r.get(hostB+"/Search"), breaker.ErrOpen)
		r.wantStatus(r.get(hostA), 200)
		equal(t, "keys", r.keys(), "/Search "+hostA)
		for _, c := range r.Circuits() {
			equal(t, "error", r.ForceOpen(c.Key), nil)
		}
		r.wantError(r.get(hostA), breaker.ErrOpen)
	})
}

func TestErrorsHoldNoSecrets(t *testing.T) {
	const url = "https://user:hunter2@a.example/?token=hunter2"
	withRig(t, breaker.Config{Failures: 1, MaxInFlight: 1}, func(r *rig) {
		roundTrip := func() error {
			_, err := r.RoundTrip(request(r.Context(), "GET", url, nil)) //nolint:bodyclose // it fails
			return err
		}
		body := r.hold(url)
		busy := roundTrip()
		body.Close()
		r.answer(hung)
		for _, err := range []error{busy, roundTrip(), roundTrip(), r.ForceOpen("\n" + url)} {
			if text := err.Error(); strings.Contains(text, "hunter2") || !strings.Contains(text, "example") {
				t.Errorf("error %q should name a host and no secret", text)
			}
		}
	})
}

func TestForce(t *testing.T) {
	var changes []breaker.State
	cfg := breaker.Config{OnStateChange: func(_ string, _, to breaker.State) { changes = append(changes, to) }}
	withRig(t, cfg, func(r *rig) {
		equal(t, "error", r.ForceOpen(hostA), nil)
		time.Sleep(time.Hour)
		r.wantRefused(r.get(hostA), 10*time.Second)
		equal(t, "circuit", r.circuit(hostA),
			breaker.Circuit{Key: hostA, State: breaker.Open, Forced: true, Counts: breaker.Counts{Refusals: 1}})

		equal(t, "error", r.ForceClosed(hostA), nil)
		r.wantStatus(r.calls(50, down), 500)

		equal(t, "error", r.Unforce(hostA), nil)
		r.wantStatus(r.calls(5, down), 500)
		equal(t, "error", r.Unforce(hostA), nil)
		r.wantState(breaker.Open)

		equal(t, "error", r.Unforce(hostB), nil)
		equal(t, "a bare host is no key", r.ForceOpen("b.example") != nil, true)
		equal(t, "keys", r.keys(), hostA)
		equal(t, "changes", fmt.Sprint(changes), "[open closed open]")
	})
}

func TestCircuitsAreForgottenByWorth(t *testing.T) {
	withRig(t, breaker.Config{MaxCircuits: 5}, func(r *rig) {
		equal(t, "error", r.ForceClosed("http://forced"), nil)
		defer r.hold("http://busy").Close()
		r.trip()
		r.answer(ok)
		for i := range 1000 {
			r.get("http://often")
			r.get(fmt.Sprint("http://once", i))
		}
		equal(t, "keys", r.keys(), "http://busy http://forced http://often http://once999 "+hostA)
		equal(t, "successes of the circuit in use", r.circuit("http://often").Successes, 1000)
		r.wantTotals(breaker.Counts{Successes: 2000, Failures: 5})

		time.Sleep(2 * time.Minute)
		r.get("http://new")
		equal(t, "keys", r.keys(), "http://busy http://forced http://new http://often http://once999")
	})
}

func TestNewUpstreamsTripInATableOfOpenCircuits(t *testing.T) {
	withRig(t, breaker.Config{MaxCircuits: 100, Failures: 2}, func(r *rig) {
		r.answer(down)
		for i := range 2 * 500 {
			r.get(fmt.Sprint("http://dead", i/2))
		}
		for range 3 {
			r.get(hostA)
			r.get(hostB)
		}
		r.wantError(r.get(hostA), breaker.ErrOpen)
		r.wantError(r.get(hostB), breaker.ErrOpen)
		equal(t, "within the bound", len(r.Circuits()) <= 100, true)
	})
}

func TestTableOfForcedCircuitsHasNoRoom(t *testing.T) {
	withRig(t, breaker.Config{MaxCircuits: 1}, func(r *rig) {
		equal(t, "error", r.ForceOpen(hostA), nil)
		r.wantError(outcome{err: r.ForceOpen(hostB)}, breaker.ErrBusy)
		r.wantError(r.get(hostB), breaker.ErrBusy)
		r.wantTotals(breaker.Counts{Refusals: 1})
	})
}

func TestTotalsSurviveCircuitsForgottenMidCall(t *testing.T) {
	withRig(t, breaker.Config{MaxCircuits: 2}, func(r *rig) {
		r.answer(after(time.Millisecond, ok))
		var host atomic.Int64
		together(8, func() {
			var seen uint64
			for range 100 {
				r.get(fmt.Sprint("http://host", host.Add(1)%20))
				now := r.Totals().Successes
				if now <= seen {
					t.Errorf("successes went from %d to %d", seen, now)
				}
				seen = now
			}
		})
		r.wantTotals(breaker.Counts{Successes: 800})
	})
}

func TestForgottenCircuitsLeaveMemory(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	withRig(t, breaker.Config{MaxCircuits: 10}, func(r *rig) {
		before := heap()
		for i := range 10_000 {
			r.get(fmt.Sprint("http://once", i))
		}
		if grown := heap() - before; grown > 2<<20 {
			t.Errorf("the heap grew by %d bytes", grown)
		}
	})
}
