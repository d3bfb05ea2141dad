package breaker_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/sluice/sluice/breaker"
)

// doubt makes the next call a witness.
func (r *rig) doubt() {
	r.calls(20, after(100*ms, ok))
	r.getWithin(10 * ms)
	time.Sleep(5 * time.Second)
}

func TestImpatientProbeClosesTheCircuit(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		r.calls(20, after(100*ms, ok))
		r.answer(hung)
		steadily(12*time.Second, func(int) { r.getWithin(10 * ms) })
		r.wantState(breaker.Open)
		r.answer(after(100*ms, ok))
		steadily(10*time.Second, func(int) { r.getWithin(10 * ms) })
		r.wantState(breaker.Closed)
	})
}

func TestWitnessIsAnOrdinaryCallToItsCaller(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		r.doubt()
		equal(t, "outcome", r.getWithin(time.Second), outcome{status: 200, body: "OK", took: 100 * ms})

		r.doubt()
		r.answer(stalls)
		got := r.getWithin(time.Second)
		r.wantError(got, context.DeadlineExceeded)
		equal(t, "time to cut off a stalled body", got.took, time.Second)

		r.doubt()
		r.answer(func(*http.Request) (*http.Response, error) { panic("boom") })
		equal(t, "panic", panics(func() { r.getWithin(time.Second) }), "boom")
	})
}

func TestOnlyAFewReadsOutliveTheirCallers(t *testing.T) {
	for method, want := range map[string]int{"GET": 5, "POST": 0, "DELETE": 0} {
		withRig(t, breaker.Config{}, func(r *rig) {
			r.doubt()
			r.answer(hung)
			ctx, cancel := context.WithTimeout(r.Context(), 10*ms)
			defer cancel()
			together(20, func() { r.wantError(r.do(request(ctx, method, hostA, nil)), context.DeadlineExceeded) })
			equal(t, method+" calls in flight", r.circuit(hostA).InFlight, want)
			time.Sleep(5 * time.Second)
			equal(t, method+" calls in flight later", r.circuit(hostA).InFlight, 0)
		})
	}
}
