package breaker_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
)

func TestMaxInFlightAgainstAHungUpstream(t *testing.T) {
	withRig(t, breaker.Config{MaxInFlight: 10}, func(r *rig) {
		r.answer(hung)
		together(100, func() { r.get(hostA) })
		r.wantArrived(10)
		r.wantTotals(breaker.Counts{Failures: 10, Refusals: 90})
	})
}

func TestCallIsInFlightUntilItsBodyEnds(t *testing.T) {
	withRig(t, breaker.Config{MaxInFlight: 1}, func(r *rig) {
		body := r.hold(hostA)
		equal(t, "InFlight", r.circuit(hostA).InFlight, 1)
		for range 10 {
			r.wantError(r.get(hostA), breaker.ErrBusy)
		}
		r.wantStatus(r.get(hostB), 200)
		body.Close()
		body.Close()

		body = r.hold(hostA)
		defer body.Close()
		r.wantError(r.get(hostA), breaker.ErrBusy)
		must(io.ReadAll(body))
		r.wantStatus(r.get(hostA), 200)
	})
}

func TestRefusedRequestsBodyIsClosed(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		r.trip()
		r.wantError(r.do(request(r.Context(), "POST", hostA, r.track(strings.NewReader("payload")))), breaker.ErrOpen)
		equal(t, "bodies left open", r.openBodies.Load(), 0)
	})
}

// withLimit runs a test whose Limiter is made in virtual time.
func withLimit(t *testing.T, cfg breaker.Config, limit core.Limit, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cfg.Limiter = core.MustNew(core.Config{Policy: core.Policy{limit}})
		test(newRig(t, cfg))
	})
}

func TestLimiterPacesEachCircuit(t *testing.T) {
	withLimit(t, breaker.Config{}, core.LeakyBucket(10, time.Second), func(r *rig) {
		start := time.Now()
		together(5, func() { r.get(hostA); r.get(hostB) })
		equal(t, "took", time.Since(start), 400*time.Millisecond)
		r.wantTotals(breaker.Counts{Successes: 10})
	})
}

func TestLimiterRefusalIsNoFailure(t *testing.T) {
	withLimit(t, breaker.Config{}, core.PerMinute(1), func(r *rig) {
		refused, _ := errors.AsType[*core.RefusedError](r.calls(11, ok).err)
		equal(t, "RetryAfter", refused.RetryAfter, time.Minute)
		r.wantTotals(breaker.Counts{Successes: 1, Refusals: 10})
	})
}

func TestRefusalsSpendNothingOfTheLimiter(t *testing.T) {
	withLimit(t, breaker.Config{MaxInFlight: 1}, core.PerHour(7), func(r *rig) {
		body := r.hold(hostA)
		r.wantError(r.calls(20, ok), breaker.ErrBusy)
		body.Close()
		r.trip()
		r.wantError(r.calls(20, ok), breaker.ErrOpen)
		time.Sleep(10 * time.Second)
		r.wantStatus(r.get(hostA), 200)
		r.wantError(r.get(hostA), core.ErrLimited)
	})
}

func TestCircuitThatOpensDuringTheWaitRefuses(t *testing.T) {
	withLimit(t, breaker.Config{Failures: 1}, core.LeakyBucket(1, time.Second).Queue(5), func(r *rig) {
		r.answer(after(time.Millisecond, down))
		together(5, func() { r.get(hostA) })
		r.wantTotals(breaker.Counts{Failures: 1, Refusals: 4})
	})
}

func TestCancelledWaitIsNotCounted(t *testing.T) {
	withLimit(t, breaker.Config{}, core.LeakyBucket(1, time.Second), func(r *rig) {
		r.get(hostA)
		equal(t, "took", r.getAndCancel(time.Millisecond, hostA).took, time.Millisecond)
		r.wantTotals(breaker.Counts{Successes: 1})
	})
}

func TestSemaphoreIsHeldUntilTheBodyEnds(t *testing.T) {
	withLimit(t, breaker.Config{}, core.Semaphore(1), func(r *rig) {
		body := r.hold(hostA)
		r.wantError(r.get(hostA), core.ErrLimited)
		body.Close()
		r.wantError(r.calls(1, unreachable), errReset)
		r.wantStatus(r.calls(1, ok), http.StatusOK)
	})
}

func TestRetriesArePaced(t *testing.T) {
	withLimit(t, breaker.Config{Retries: 4}, core.PerHour(2), func(r *rig) {
		r.wantStatus(r.calls(1, down), 500)
		r.wantTotals(breaker.Counts{Failures: 2, Retries: 1, Refusals: 1})
	})
}

func TestPacingLeavesTheUpstreamTimeToAnswer(t *testing.T) {
	withLimit(t, breaker.Config{}, core.LeakyBucket(10, time.Second).Queue(100), func(r *rig) {
		r.answer(after(700*time.Millisecond, status(200)))
		together(30, func() { r.getWithin(2 * time.Second) })
		r.wantTotals(breaker.Counts{Successes: 10, Refusals: 20})
	})
}

func TestWaitForASemaphoreThatRunsOut(t *testing.T) {
	withLimit(t, breaker.Config{}, core.Semaphore(1).Queue(5), func(r *rig) {
		defer r.hold(hostA).Close()
		got := r.getWithin(2 * time.Second)
		r.wantLimited(got, time.Second)
		equal(t, "took", got.took, time.Second)
		equal(t, "taken for a timeout", errors.Is(got.err, context.DeadlineExceeded), false)
	})
}

func TestPlaceIsFreeWhenTheContextIsDone(t *testing.T) {
	withLimit(t, breaker.Config{MaxInFlight: 1}, core.Semaphore(1), func(r *rig) {
		for range 3 {
			ctx, cancel := context.WithCancel(r.Context())
			resp, err := r.client.Do(request(ctx, "GET", hostA, nil))
			equal(t, "error", err, nil)
			defer resp.Body.Close()
			cancel()
			synctest.Wait()
		}
	})
}

func TestCharge(t *testing.T) {
	charge := func(req *http.Request) core.Request {
		return core.Request{Key: req.URL.Query().Get("user"), Cost: len(req.URL.Path)}
	}
	withLimit(t, breaker.Config{Charge: charge}, core.PerHour(10), func(r *rig) {
		r.wantStatus(r.get(hostA+"/seven.."), 200)
		r.wantError(r.get(hostA+"/four"), core.ErrLimited)
		r.wantStatus(r.get(hostB+"/four"), 200)
		r.wantStatus(r.get(hostA+"/seven..?user=ann"), 200)
		r.wantError(r.get(hostB+"/four?user=ann"), core.ErrLimited)
	})
}
