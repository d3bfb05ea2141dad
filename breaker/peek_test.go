package breaker_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sluice/sluice/breaker"
)

func hasErrorCode(resp *http.Response, err error) bool {
	return bytes.Contains(breaker.Peek(resp, 16), []byte(`"error"`)) || breaker.DefaultIsFailure(resp, err)
}

func TestPeekFindsAnErrorInA200(t *testing.T) {
	withRig(t, breaker.Config{IsFailure: hasErrorCode}, func(r *rig) {
		for _, text := range []string{"", "short", strings.Repeat(" ", 16) + `"error"`, `{"error": "and a long story"}`} {
			equal(t, "body", r.calls(1, withText(ok, text)).body, text)
		}
		r.wantError(r.calls(1, unreachable), errReset)
		r.wantTotals(breaker.Counts{Successes: 3, Failures: 2})
	})
}

func TestPeekTwice(t *testing.T) {
	const text = "one two three"
	resp := &http.Response{Body: io.NopCloser(iotest.OneByteReader(strings.NewReader(text)))}
	for _, n := range []int{3, 7, 0, 2, 100} {
		equal(t, "start", string(breaker.Peek(resp, n)), text[:min(n, len(text))])
	}
	equal(t, "reading it whole", iotest.TestReader(resp.Body, []byte(text)), nil)
}

func TestBodyThatBreaksDuringPeek(t *testing.T) {
	withRig(t, breaker.Config{IsFailure: hasErrorCode}, func(r *rig) {
		got := r.calls(1, withBody(ok, func(*http.Request) io.Reader {
			return io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errReset))
		}))
		equal(t, "outcome", got, outcome{status: 200, body: "half", err: errReset})
		r.hold(hostA).Close() // unread, it counts all the same
		r.wantTotals(breaker.Counts{Failures: 2})
	})
}

func TestPeekAtABodyThatDoesNotCome(t *testing.T) {
	withRig(t, breaker.Config{IsFailure: hasErrorCode, Timeout: time.Second}, func(r *rig) {
		r.wantError(r.calls(1, stalls), context.DeadlineExceeded)
		r.getAndCancel(time.Millisecond, hostA)
		r.answer(withBody(status(200, "Content-Type", "text/event-stream"), stalledBody))
		r.hold(hostA).Close()
		r.wantTotals(breaker.Counts{Successes: 1, Failures: 1})
	})
}

func TestOwnRuleReplacesTheDefault(t *testing.T) {
	only404 := func(resp *http.Response, _ error) bool { return resp != nil && resp.StatusCode == 404 }
	withRig(t, breaker.Config{IsFailure: only404, Retries: 1}, func(r *rig) {
		r.calls(10, down)
		r.calls(10, unreachable)
		r.calls(1, status(404))
		r.wantTotals(breaker.Counts{Successes: 20, Failures: 2, Retries: 1})
	})
}
