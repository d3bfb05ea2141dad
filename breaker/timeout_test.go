package breaker_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sluice/sluice/breaker"
)

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

func TestTimeout(t *testing.T) {
	for name, test := range map[string]struct{ timeout, deadline, want time.Duration }{
		"unset, no deadline":     {0, 0, time.Minute},
		"unset, a long deadline": {0, time.Hour, time.Hour},
		"set, no deadline":       {time.Second, 0, time.Second},
		"set, a long deadline":   {time.Second, time.Hour, time.Second},
		"set, a short deadline":  {time.Hour, time.Second, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, breaker.Config{Timeout: test.timeout}, func(r *rig) {
				r.calls(1, ok)
				r.answer(hung)
				var got outcome
				if test.deadline == 0 {
					got = r.get(hostA)
				} else {
					got = r.getWithin(test.deadline)
				}
				r.wantError(got, context.DeadlineExceeded)
				equal(t, "Timeout()", isTimeout(got.err), true)
				equal(t, "took", got.took, test.want)
				r.wantTotals(breaker.Counts{Successes: 1, Failures: 1})
			})
		})
	}
}

func TestTimeoutOff(t *testing.T) {
	withRig(t, breaker.Config{Timeout: breaker.Off}, func(r *rig) {
		r.wantStatus(r.calls(1, after(time.Hour, ok)), 200)
	})
}

func TestResponseAfterTheTimeoutIsClosed(t *testing.T) {
	withRig(t, breaker.Config{Timeout: time.Second}, func(r *rig) {
		r.wantError(r.calls(1, func(req *http.Request) (*http.Response, error) {
			time.Sleep(2 * time.Second)
			return ok(req)
		}), context.DeadlineExceeded)
	})
}

// trickle gives one byte after each pause, n times.
func trickle(ctx context.Context, n int64, pause time.Duration) io.Reader {
	return io.LimitReader(readerFunc(func(p []byte) (int, error) {
		time.Sleep(pause)
		return copy(p, "x"), ctx.Err()
	}), n)
}

// afterUpload reads the request's body a byte at a time, with a pause after each.
func afterUpload(pause time.Duration, next reply) reply {
	return func(req *http.Request) (*http.Response, error) {
		for {
			switch _, err := req.Body.Read(make([]byte, 1)); {
			case errors.Is(err, io.EOF):
				return after(0, next)(req)
			case err != nil:
				return nil, err
			}
			select {
			case <-time.After(pause):
			case <-req.Context().Done():
				return nil, req.Context().Err()
			}
		}
	}
}

func TestTimeoutCutsNoStream(t *testing.T) {
	withRig(t, breaker.Config{Timeout: time.Second, SlowCall: time.Second}, func(r *rig) {
		got := r.calls(1, withBody(ok, func(req *http.Request) io.Reader { return trickle(req.Context(), 3, time.Hour) }))
		equal(t, "outcome", got, outcome{status: 200, body: "xxx", took: 3 * time.Hour})
		r.wantTotals(breaker.Counts{Successes: 1})
	})
}

func TestTimeoutAndUploads(t *testing.T) {
	const s = time.Second
	for name, test := range map[string]struct {
		callerPause time.Duration
		upstream    reply
		took        time.Duration
		want        breaker.Counts
	}{
		"a slow caller":                  {60 * s, afterUpload(0, ok), 600 * s, breaker.Counts{Successes: 1}},
		"an upstream that reads slowly":  {0, afterUpload(s, ok), 10 * s, breaker.Counts{Successes: 1}},
		"an upstream that stops reading": {0, afterUpload(time.Hour, ok), 2 * s, breaker.Counts{Failures: 1}},
		"no answer after the upload":     {60 * s, afterUpload(0, hung), 602 * s, breaker.Counts{Failures: 1}},
		"no connection":                  {0, hung, 2 * s, breaker.Counts{Failures: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, breaker.Config{Timeout: 2 * s, SlowCall: 2 * s}, func(r *rig) {
				r.answer(test.upstream)
				got := r.do(request(r.Context(), "POST", hostA, trickle(r.Context(), 10, test.callerPause)))
				equal(t, "took", got.took, test.took)
				r.wantTotals(test.want)
			})
		})
	}
}

func TestTimeoutFollowsAnUploadThatTheBaseTransportResends(t *testing.T) {
	withRig(t, breaker.Config{Timeout: time.Second}, func(r *rig) {
		req := request(r.Context(), "PUT", hostA, trickle(r.Context(), 3, time.Minute))
		req.GetBody = func() (io.ReadCloser, error) { return r.track(trickle(r.Context(), 3, time.Minute)), nil }
		r.answer(func(req *http.Request) (*http.Response, error) {
			again := *req
			again.Body = must(req.GetBody())
			defer again.Body.Close()
			return afterUpload(0, ok)(&again)
		})
		r.wantStatus(r.do(req), 200)
	})
}

func TestCallersUploadIsNotTheUpstreamsFault(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		r.answer(afterUpload(0, ok))
		r.wantError(r.do(request(r.Context(), "POST", hostA, iotest.ErrReader(errReset))), errReset)

		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		r.wantError(r.do(request(ctx, "POST", hostA, trickle(ctx, 10, time.Minute))), context.DeadlineExceeded)
		r.wantTotals(breaker.Counts{})
	})
}
