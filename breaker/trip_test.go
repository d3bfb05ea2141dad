package breaker_test

import (
	"context"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/breaker"
)

func TestWhatIsAFailure(t *testing.T) {
	for name, test := range map[string]struct {
		reply reply
		want  breaker.State
	}{
		"200":                  {ok, breaker.Closed},
		"404":                  {status(404), breaker.Closed},
		"429":                  {status(429, "Retry-After", "5"), breaker.Closed},
		"501":                  {status(501), breaker.Closed},
		"500":                  {down, breaker.Open},
		"503":                  {status(503), breaker.Open},
		"transport error":      {unreachable, breaker.Open},
		"no answer":            {hung, breaker.Open},
		"body breaks off":      {breaksOff, breaker.Open},
		"no response or error": {func(*http.Request) (*http.Response, error) { return nil, nil }, breaker.Open},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, breaker.Config{}, func(r *rig) {
				r.calls(4, test.reply)
				r.wantState(breaker.Closed)
				r.calls(1, test.reply)
				r.wantState(test.want)
			})
		})
	}
}

func TestFailureReachesTheCallerAndSparesOtherHosts(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		r.wantStatus(r.calls(5, down), 500)
		r.wantRefused(r.calls(1, ok), 10*time.Second)
		r.wantStatus(r.get(hostB), 200)
		r.wantArrived(6)
	})
}

func TestSuccessEndsAStreak(t *testing.T) {
	withRig(t, breaker.Config{FailureRatio: breaker.Off}, func(r *rig) {
		for range 10 {
			r.calls(4, down)
			r.calls(1, ok)
		}
		r.wantArrived(50)
		r.trip()
	})
}

func TestFailureRatio(t *testing.T) {
	for name, failure := range map[string]reply{"500": down, "body breaks off": breaksOff} {
		t.Run(name, func(t *testing.T) {
			withRig(t, breaker.Config{Failures: breaker.Off}, func(r *rig) {
				r.calls(19, failure) // too few to judge by
				time.Sleep(10 * time.Second)
				r.calls(15, ok)
				time.Sleep(9 * time.Second)
				r.calls(14, failure)
				r.wantState(breaker.Closed)
				r.calls(1, failure)
				r.wantState(breaker.Open)
			})
		})
	}
}

func TestBothRulesOff(t *testing.T) {
	withRig(t, breaker.Config{Failures: breaker.Off, FailureRatio: breaker.Off}, func(r *rig) {
		r.calls(100, down)
		r.calls(100, breaksOff)
		r.wantArrived(200)
	})
}

func TestHungCallsCountHoweverLongTheyTook(t *testing.T) {
	for name, answer := range map[string]reply{"no headers": hung, "stalled body": stalls} {
		t.Run(name+" one at a time", func(t *testing.T) {
			withRig(t, breaker.Config{Window: 10 * time.Second}, func(r *rig) {
				r.answer(answer)
				for range 5 {
					r.wantError(r.getWithin(30*time.Second), context.DeadlineExceeded)
				}
				r.wantState(breaker.Open)
			})
		})
		t.Run(name+" by ratio", func(t *testing.T) {
			withRig(t, breaker.Config{Window: 10 * time.Second, Failures: breaker.Off}, func(r *rig) {
				r.answer(answer)
				together(20, func() { r.getWithin(30 * time.Second) })
				r.wantState(breaker.Open)
			})
		})
	}
}

func together(n int, f func()) {
	var wg sync.WaitGroup
	for range n {
		wg.Go(f)
	}
	wg.Wait()
}

func TestSlowCall(t *testing.T) {
	withRig(t, breaker.Config{SlowCall: time.Second, Retries: 2}, func(r *rig) {
		r.calls(5, after(time.Second, ok))
		r.wantStatus(r.calls(5, after(time.Second+1, ok)), 200)
		r.wantState(breaker.Open)
		r.wantTotals(breaker.Counts{Successes: 5, Failures: 5})
	})
}

func TestBrokenBodyContinuesAStreak(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		r.calls(5, inTurn(down, breaksOff, down, down, breaksOff))
		r.wantState(breaker.Open)
		r.wantTotals(breaker.Counts{Failures: 5})
	})
}

func TestOpenStreamsCountAsHealthy(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		for range 30 {
			r.answer(stalls)
			defer r.hold(hostA).Close()
			defer r.hold(hostA).Close()
			r.calls(1, down)
		}
		r.wantArrived(90)
	})
}

func TestBodiesThatEndWellComeBetweenBrokenOnes(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		var bodies []io.ReadCloser
		for range 10 {
			r.answer(inTurn(ok, ok, breaksOff))
			bodies = append(bodies, r.hold(hostA), r.hold(hostA), r.hold(hostA))
		}
		for _, body := range bodies {
			_, _ = io.ReadAll(body)
			body.Close()
		}
		r.wantState(breaker.Closed)
		r.wantTotals(breaker.Counts{Successes: 20, Failures: 10})
	})
}

func TestCancelledCallsAreNotCounted(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		r.calls(4, down)
		r.answer(hung)
		for range 20 {
			equal(t, "time to cancel", r.getAndCancel(time.Second, hostA).took, time.Second)
		}
		r.wantTotals(breaker.Counts{Failures: 4})
		r.calls(1, down) // nor did they end the streak
		r.wantState(breaker.Open)
	})
}

func TestLegacyCancelIsNotCounted(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		cancel := make(chan struct{})
		close(cancel)
		req := request(r.Context(), "GET", hostA, nil)
		req.Cancel = cancel //nolint:staticcheck // old SDKs still set it
		r.answer(unreachable)
		r.wantError(r.do(req), errReset)
		r.wantTotals(breaker.Counts{})
	})
}

func TestExpiredContextIsNeitherSentNorCounted(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		r.wantError(r.getWithin(0), context.DeadlineExceeded)
		r.wantArrived(0)
		r.wantTotals(breaker.Counts{})
	})
}

func TestCallerThatStopsReadingIsNoFailure(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		r.answer(stalls)
		r.getAndCancel(time.Second, hostA)

		body := r.hold(hostA)
		time.AfterFunc(time.Second, func() { body.Close() })
		_, err := io.ReadAll(body)
		equal(t, "a read cut by Close fails", err != nil, true)

		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		resp, err := r.client.Do(request(ctx, "GET", hostA, nil))
		equal(t, "error", err, nil)
		defer resp.Body.Close()
		time.Sleep(2 * time.Second)
		_, err = io.ReadAll(resp.Body)
		equal(t, "error of a read begun too late", err, context.DeadlineExceeded)

		r.wantTotals(breaker.Counts{Successes: 3})
	})
}

func TestLateResultDoesNotDecideForALaterState(t *testing.T) {
	withRig(t, breaker.Config{Failures: 1}, func(r *rig) {
		r.answer(inTurn(after(15*time.Second, ok), after(25*time.Second, down), down, ok))
		for range 3 {
			go r.get(hostA)
			time.Sleep(time.Second)
		}
		time.Sleep(15 * time.Second)
		r.wantState(breaker.HalfOpen)
		r.wantStatus(r.get(hostA), 200)
		time.Sleep(15 * time.Second)
		r.wantState(breaker.Closed)
		r.wantTotals(breaker.Counts{Successes: 2, Failures: 2})
	})
}
