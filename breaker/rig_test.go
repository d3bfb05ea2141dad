package breaker_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/sluice/sluice/breaker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const hostA, hostB = "https://a.example", "https://b.example"

// A reply is how the fake upstream answers.
type reply func(*http.Request) (*http.Response, error)

func (r reply) RoundTrip(req *http.Request) (*http.Response, error) { return r(req) }

var (
	ok   = status(http.StatusOK)
	down = status(http.StatusInternalServerError)

	errReset = errors.New("connection reset")

	unreachable reply = func(*http.Request) (*http.Response, error) { return nil, errReset }
	hung              = after(1000*time.Hour, ok)
	breaksOff         = withBody(ok, func(*http.Request) io.Reader { return iotest.ErrReader(errReset) })
	stalls            = withBody(ok, stalledBody)
)

// status answers with a code, its text as the body, and pairs of header names and values.
func status(code int, header ...string) reply {
	return func(req *http.Request) (*http.Response, error) {
		body := io.NopCloser(strings.NewReader(http.StatusText(code)))
		resp := &http.Response{StatusCode: code, Header: http.Header{}, Body: body, Request: req}
		for pair := range slices.Chunk(header, 2) {
			resp.Header.Set(pair[0], pair[1])
		}
		return resp, nil
	}
}

func withBody(next reply, body func(*http.Request) io.Reader) reply {
	return func(req *http.Request) (*http.Response, error) {
		resp, err := next(req)
		resp.Body = io.NopCloser(body(req))
		return resp, err
	}
}

func withText(next reply, text string) reply {
	return withBody(next, func(*http.Request) io.Reader { return strings.NewReader(text) })
}

// after delays a reply, and like net/http gives up with the context's cause.
func after(delay time.Duration, next reply) reply {
	return func(req *http.Request) (*http.Response, error) {
		select {
		case <-time.After(delay):
			return next(req)
		case <-req.Context().Done():
			return nil, context.Cause(req.Context())
		}
	}
}

// inTurn gives the replies one by one, and then the last for ever.
func inTurn(replies ...reply) reply {
	var n atomic.Int64
	return func(req *http.Request) (*http.Response, error) {
		return replies[min(int(n.Add(1)), len(replies))-1](req)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func stalledBody(req *http.Request) io.Reader {
	return readerFunc(func([]byte) (int, error) {
		<-req.Context().Done()
		return 0, context.Cause(req.Context())
	})
}

// A trackedBody is counted as open until it is closed.
type trackedBody struct {
	io.Reader
	close func() error
}

func (b trackedBody) Close() error { return b.close() }

// A rig is a client over a fake upstream. At the end of the test it checks that every body was closed
// and nothing is left in flight.
type rig struct {
	*testing.T
	*breaker.Transport
	client *http.Client

	reply      atomic.Pointer[reply]
	arrived    atomic.Int64
	openBodies atomic.Int64
}

// withRig runs a test in virtual time.
func withRig(t *testing.T, cfg breaker.Config, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newRig(t, cfg)) })
}

func newRig(t *testing.T, cfg breaker.Config) *rig {
	r := &rig{T: t}
	r.answer(ok)
	r.use(must(breaker.Wrap(&http.Client{Transport: reply(r.serve)}, cfg)))
	return r
}

func (r *rig) use(client *http.Client) {
	r.client, r.Transport = client, breaker.TransportOf(client)
	r.Cleanup(func() {
		equal(r.T, "bodies left open", r.openBodies.Load(), 0)
		for _, c := range r.Circuits() {
			equal(r.T, "calls left in flight", c.InFlight, 0)
		}
	})
}

func (r *rig) answer(next reply) { r.reply.Store(&next) }

func (r *rig) serve(req *http.Request) (*http.Response, error) {
	r.arrived.Add(1)
	if req.Body != nil {
		defer req.Body.Close()
	}
	resp, err := (*r.reply.Load())(req)
	if resp != nil {
		resp.Body = r.track(resp.Body)
	}
	return resp, err
}

func (r *rig) track(body io.Reader) io.ReadCloser {
	r.openBodies.Add(1)
	return trackedBody{body, sync.OnceValue(func() error {
		r.openBodies.Add(-1)
		return nil
	})}
}

// An outcome is a call as its caller saw it, with the body read and closed.
type outcome struct {
	status int
	body   string
	err    error
	took   time.Duration
}

func (r *rig) do(req *http.Request) (o outcome) {
	defer func(start time.Time) { o.took = time.Since(start) }(time.Now())
	resp, err := r.client.Do(req)
	if err != nil {
		return outcome{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return outcome{status: resp.StatusCode, body: string(body), err: err}
}

func request(ctx context.Context, method, url string, body io.Reader) *http.Request {
	return must(http.NewRequestWithContext(ctx, method, url, body))
}

func (r *rig) get(url string) outcome { return r.do(request(r.Context(), "GET", url, nil)) }

// getWithin calls host A with a deadline.
func (r *rig) getWithin(timeout time.Duration) outcome {
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	return r.do(request(ctx, "GET", hostA, nil))
}

func (r *rig) getAndCancel(delay time.Duration, url string) outcome {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer time.AfterFunc(delay, func() { cancel(errors.New("the user left")) }).Stop()
	defer cancel(nil)
	return r.do(request(ctx, "GET", url, nil))
}

// hold makes a call and leaves its body unread.
func (r *rig) hold(url string) io.ReadCloser {
	return must(r.client.Get(url)).Body //nolint:bodyclose // the test closes it
}

// calls makes n calls to host A, all answered alike, and returns the last.
func (r *rig) calls(n int, answer reply) (last outcome) {
	r.answer(answer)
	for range n {
		last = r.get(hostA)
	}
	return last
}

// trip opens host A's circuit under the default rule.
func (r *rig) trip() {
	r.Helper()
	r.calls(5, down)
	r.wantState(breaker.Open)
}

func (r *rig) circuit(key string) breaker.Circuit {
	r.Helper()
	circuits := r.Circuits()
	i := slices.IndexFunc(circuits, func(c breaker.Circuit) bool { return c.Key == key })
	if i < 0 {
		r.Fatalf("no circuit %q in %v", key, circuits)
	}
	return circuits[i]
}

func (r *rig) keys() string {
	var keys []string
	for _, c := range r.Circuits() {
		keys = append(keys, c.Key)
	}
	return strings.Join(keys, " ")
}

func (r *rig) wantState(want breaker.State) {
	r.Helper()
	equal(r.T, "state", r.circuit(hostA).State, want)
}

func (r *rig) wantTotals(want breaker.Counts) {
	r.Helper()
	equal(r.T, "totals", r.Totals(), want)
}

func (r *rig) wantArrived(want int64) {
	r.Helper()
	equal(r.T, "calls that arrived", r.arrived.Load(), want)
}

func (r *rig) wantStatus(got outcome, want int) {
	r.Helper()
	if got.status != want || got.err != nil {
		r.Fatalf("got status %d and error %v, want status %d", got.status, got.err, want)
	}
}

func (r *rig) wantError(got outcome, want error) {
	r.Helper()
	if !errors.Is(got.err, want) {
		r.Fatalf("got status %d and error %v, want error %v", got.status, got.err, want)
	}
}

func (r *rig) wantRefused(got outcome, retryAfter time.Duration) {
	r.Helper()
	r.wantError(got, breaker.ErrOpen)
	open, _ := errors.AsType[*breaker.OpenError](got.err)
	equal(r.T, "RetryAfter", open.RetryAfter, retryAfter)
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func panics(f func()) (message string) {
	defer func() {
		if value := recover(); value != nil {
			message = fmt.Sprint(value)
		}
	}()
	f()
	return ""
}
