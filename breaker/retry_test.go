package breaker_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/breaker"
)

func TestNoRetriesByDefault(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		r.wantStatus(r.calls(1, inTurn(down, ok)), 500)
	})
}

func TestWhichResultsAreRetried(t *testing.T) {
	for name, test := range map[string]struct {
		first   reply
		arrived int64
	}{
		"500": {down, 2}, "429": {status(429), 2}, "transport error": {unreachable, 2}, "timeout": {hung, 2},
		"200": {ok, 1}, "404": {status(404), 1}, "501": {status(501), 1}, "body breaks off": {breaksOff, 1},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, breaker.Config{Retries: 3}, func(r *rig) {
				r.calls(1, inTurn(test.first, ok))
				r.wantArrived(test.arrived)
				equal(t, "retries", r.Totals().Retries, uint64(test.arrived-1))
			})
		})
	}
}

func TestWhichRequestsAreRetried(t *testing.T) {
	for name, test := range map[string]struct {
		method, header string
		getBody        func() (io.ReadCloser, error)
		oneShot        bool
		want           int
	}{
		"PUT":                {method: "PUT", want: 200},
		"DELETE":             {method: "DELETE", want: 200},
		"POST":               {method: "POST", want: 500},
		"PATCH":              {method: "PATCH", want: 500},
		"POST with a key":    {method: "POST", header: "Idempotency-Key", want: 200},
		"POST with an X-key": {method: "POST", header: "X-Idempotency-Key", want: 200},
		"one-shot body":      {method: "PUT", oneShot: true, want: 500},
		"GetBody fails":      {method: "PUT", getBody: func() (io.ReadCloser, error) { return nil, errReset }, want: 500},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, breaker.Config{Retries: 1}, func(r *rig) {
				req := request(r.Context(), test.method, hostA, strings.NewReader("payload"))
				if test.header != "" {
					req.Header.Set(test.header, "1")
				}
				if test.oneShot || test.getBody != nil {
					req.GetBody = test.getBody
				}
				next := inTurn(down, ok)
				r.answer(func(req *http.Request) (*http.Response, error) {
					equal(t, "body sent", string(must(io.ReadAll(req.Body))), "payload")
					return next(req)
				})
				got := r.do(req)
				r.wantStatus(got, test.want)
				equal(t, "body", got.body, http.StatusText(test.want))
			})
		})
	}
}

func TestBackoffDoublesWithJitter(t *testing.T) {
	cfg := breaker.Config{Retries: 8, Backoff: time.Second, OpenFor: 2 * time.Second, Failures: breaker.Off}
	withRig(t, cfg, func(r *rig) {
		var times []time.Time
		r.wantStatus(r.calls(1, func(req *http.Request) (*http.Response, error) {
			times = append(times, time.Now())
			return down(req)
		}), 500)
		distinct := map[time.Duration]bool{}
		for i, most := range []time.Duration{1, 2, 4, 8, 12, 12, 12, 12} {
			wait := times[i+1].Sub(times[i])
			if most *= time.Second; wait < most/2 || wait > most {
				t.Errorf("retry %d waited %v, want %v to %v", i+1, wait, most/2, most)
			}
			distinct[wait] = true
		}
		equal(t, "jittered", len(distinct) > 5, true)
	})
}

func TestRetryAfter(t *testing.T) {
	const bubbleDay = "Sat, 01 Jan 2000 "
	for name, test := range map[string]struct {
		first    reply
		deadline time.Duration
		status   int
		took     time.Duration
	}{
		"seconds":           {status(503, "Retry-After", "3"), time.Hour, 200, 3 * time.Second},
		"milliseconds":      {status(429, "retry-after-ms", "250"), time.Hour, 200, 250 * ms},
		"a date":            {status(429, "Retry-After", bubbleDay+"00:00:07 GMT"), time.Hour, 200, 7 * time.Second},
		"at MaxOpenFor":     {status(503, "Retry-After", "60"), time.Hour, 200, time.Minute},
		"past MaxOpenFor":   {status(503, "Retry-After", "3600"), 2 * time.Hour, 503, 0},
		"beyond any number": {status(503, "Retry-After", strings.Repeat("9", 30)), time.Hour, 503, 0},
		"past the deadline": {status(429, "Retry-After", "3"), 2 * time.Second, 429, 0},
		"a skewed clock": {
			status(429, "Date", bubbleDay+"05:00:00 GMT", "Retry-After", bubbleDay+"05:00:02 GMT"),
			time.Hour, 200, 2 * time.Second,
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, breaker.Config{Retries: 1}, func(r *rig) {
				r.answer(inTurn(test.first, ok))
				equal(t, "outcome", r.getWithin(test.deadline),
					outcome{status: test.status, body: http.StatusText(test.status), took: test.took})
			})
		})
	}
}

func TestNoRetryIntoAnOpenCircuit(t *testing.T) {
	t.Run("opened by the call", func(t *testing.T) {
		withRig(t, breaker.Config{Retries: 10, Failures: 3}, func(r *rig) {
			r.wantStatus(r.calls(1, down), 500)
			r.wantTotals(breaker.Counts{Failures: 3, Retries: 2})
		})
	})
	openDuringWait := func(r *rig, first reply) outcome {
		time.AfterFunc(time.Millisecond, func() { _ = r.ForceOpen(hostA) })
		defer r.wantArrived(1)
		return r.calls(1, first)
	}
	t.Run("opened during the wait", func(t *testing.T) {
		withRig(t, breaker.Config{Retries: 1}, func(r *rig) {
			got := openDuringWait(r, withText(down, "the reason"))
			r.wantStatus(got, 500)
			equal(t, "body", got.body, "the reason")
		})
	})
	t.Run("opened after a long body was cut off", func(t *testing.T) {
		withRig(t, breaker.Config{Retries: 1}, func(r *rig) {
			r.wantError(openDuringWait(r, withText(down, strings.Repeat("x", 1<<20))), breaker.ErrOpen)
		})
	})
}

func TestStalledBodyHoldsUpNoRetry(t *testing.T) {
	withRig(t, breaker.Config{Retries: 1, MaxInFlight: 1}, func(r *rig) {
		r.answer(inTurn(withBody(status(429, "Retry-After", "1"), stalledBody), ok))
		equal(t, "outcome", r.getWithin(time.Hour), outcome{status: 200, body: "OK", took: time.Second})
		r.wantTotals(breaker.Counts{Successes: 2, Retries: 1})
	})
}

func TestCancelDuringBackoff(t *testing.T) {
	withRig(t, breaker.Config{Retries: 1, Backoff: 10 * time.Second}, func(r *rig) {
		ctx, cancel := context.WithCancel(r.Context())
		time.AfterFunc(time.Second, cancel)
		req := request(ctx, "PUT", hostA, r.track(strings.NewReader("payload")))
		req.GetBody = func() (io.ReadCloser, error) { return r.track(strings.NewReader("payload")), nil }
		r.answer(down)
		got := r.do(req)
		r.wantError(got, context.Canceled)
		equal(t, "took", got.took, time.Second)
		r.wantArrived(1)
	})
}

func TestRetryBudget(t *testing.T) {
	cfg := breaker.Config{Retries: 3, Backoff: time.Millisecond, Failures: breaker.Off, FailureRatio: breaker.Off}
	withRig(t, cfg, func(r *rig) {
		r.calls(1000, down)
		r.wantArrived(1200)

		r.calls(1000, ok)
		time.Sleep(10 * time.Second)
		r.calls(20, down) // a healthy past buys nothing: only the floor is left
		equal(t, "retries", r.Totals().Retries, 200+10)

		r.get(hostB)
		equal(t, "another circuit's retries", r.circuit(hostB).Retries, 3)
	})
}

func TestPauseOn429(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"3": 3 * time.Second, "3600": time.Minute, "": 10 * time.Second, "soon": 10 * time.Second,
	} {
		t.Run("Retry-After: "+value, func(t *testing.T) {
			withRig(t, breaker.Config{PauseOn429: true}, func(r *rig) {
				r.wantStatus(r.calls(1, status(429, "Retry-After", value)), 429)
				r.wantRefused(r.calls(1, ok), want)
				time.Sleep(want)
				r.wantStatus(r.get(hostA), 200)
				r.wantTotals(breaker.Counts{Successes: 2, Refusals: 1})
			})
		})
	}
	t.Run("retry-after-ms", func(t *testing.T) {
		withRig(t, breaker.Config{PauseOn429: true}, func(r *rig) {
			r.calls(1, status(429, "retry-after-ms", "20"))
			r.wantRefused(r.calls(1, ok), 20*ms)
			time.Sleep(20 * ms)
			r.wantStatus(r.get(hostA), 200)
			r.trip()
			time.Sleep(time.Second)
			r.wantRefused(r.get(hostA), 9*time.Second)
		})
	})
	t.Run("a retry waits out the pause", func(t *testing.T) {
		withRig(t, breaker.Config{PauseOn429: true, Retries: 2}, func(r *rig) {
			got := r.calls(1, inTurn(status(429, "Retry-After", "3"), status(429), ok))
			equal(t, "outcome", got, outcome{status: 200, body: "OK", took: 13 * time.Second})
		})
	})
	t.Run("the longest of several holds", func(t *testing.T) {
		withRig(t, breaker.Config{PauseOn429: true}, func(r *rig) {
			r.answer(inTurn(
				after(1*time.Second, status(429, "Retry-After", "3")),
				after(2*time.Second, status(429, "Retry-After", "30")),
				after(3*time.Second, status(429, "Retry-After", "5"))))
			together(3, func() { r.get(hostA) })
			r.wantRefused(r.get(hostA), 29*time.Second)
		})
	})
}
