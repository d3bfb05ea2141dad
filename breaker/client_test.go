package breaker_test

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
)

func TestBadConfig(t *testing.T) {
	for want, cfg := range map[string]breaker.Config{
		"Failures is -1":       {Failures: -1},
		"FailureRatio is 50":   {FailureRatio: 50},
		"FailureRatio is -0.5": {FailureRatio: -0.5},
		"FailureRatio is NaN":  {FailureRatio: math.NaN()},
		"MinRequests is -1":    {MinRequests: -1},
		"Window is 10ns":       {Window: 10},
		"SlowCall is -1s":      {SlowCall: -time.Second},
		"OpenFor is -1s":       {OpenFor: -time.Second},
		"OpenFor is 2562047h":  {OpenFor: math.MaxInt64},
		"MaxOpenFor is -1s":    {MaxOpenFor: -time.Second},
		"MaxOpenFor is 5s":     {MaxOpenFor: 5 * time.Second},
		"Timeout is -1s":       {Timeout: -time.Second},
		"MaxInFlight is -1":    {MaxInFlight: -1},
		"MaxCircuits is -1":    {MaxCircuits: -1},
		"Retries is -1":        {Retries: -1},
		"Charge is set":        {Charge: func(*http.Request) core.Request { return core.Request{} }},
		"FallbackOn is set":    {FallbackOn: func(*http.Response) bool { return true }},
		"Backoff is -1s":       {Backoff: -time.Second},
	} {
		_, err := breaker.NewClient(cfg)
		if err == nil || !strings.Contains(err.Error(), "Config."+want) {
			t.Fatalf("got error %v, want one that says %q", err, want)
		}
		equal(t, "panic", panics(func() { breaker.MustNewClient(cfg) }), err.Error())
	}
}

type idleCloser struct {
	reply
	closed bool
}

func (c *idleCloser) CloseIdleConnections() { c.closed = true }

func TestWrapCopiesTheClient(t *testing.T) {
	base := &idleCloser{reply: ok}
	original := &http.Client{Transport: base, Jar: must(cookiejar.New(nil)), Timeout: time.Minute}
	wrapped := must(breaker.Wrap(original, breaker.Config{}))
	equal(t, "jar", wrapped.Jar, original.Jar)
	equal(t, "timeout", wrapped.Timeout, time.Minute)
	equal(t, "the original's Transport", breaker.TransportOf(original), nil)
	wrapped.CloseIdleConnections()
	equal(t, "idle connections closed", base.closed, true)
}

func TestRequestIsNotChanged(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		body := &struct{ trackedBody }{r.track(strings.NewReader("payload")).(trackedBody)}
		req := request(r.Context(), "POST", hostA, body)
		resp, err := r.RoundTrip(req)
		equal(t, "error", err, nil)
		resp.Body.Close()
		equal(t, "the response's request", resp.Request, req)
		equal[any](t, "body", req.Body, body)
		equal(t, "context", req.Context(), r.Context())
	})
}

func TestRequestWithNoURL(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		_, err := r.RoundTrip(&http.Request{Body: r.track(strings.NewReader("payload"))}) //nolint:bodyclose // it fails
		equal(t, "error", err.Error(), "breaker: nil Request.URL")
	})
}

func TestFallback(t *testing.T) {
	errOwn := errors.New("own error")
	cached := &http.Response{StatusCode: http.StatusNonAuthoritativeInfo}
	var causes []error
	cfg := breaker.Config{Failures: 2, Fallback: func(req *http.Request, err error) (*http.Response, error) {
		causes = append(causes, err)
		switch req.URL.Path {
		case "/decline":
			return nil, nil
		case "/fail":
			return nil, errOwn
		}
		return cached, nil
	}}
	withRig(t, cfg, func(r *rig) {
		r.answer(hung)
		equal(t, "a cancelled call fails", r.getAndCancel(time.Second, hostA).err != nil, true)
		r.wantStatus(r.calls(1, down), 500)
		equal(t, "fallbacks so far", len(causes), 0)

		r.wantStatus(r.calls(1, unreachable), 203)
		r.wantStatus(r.get(hostA), 203)
		r.wantError(r.get(hostA+"/decline"), breaker.ErrOpen)
		r.wantError(r.get(hostA+"/fail"), errOwn)
		r.wantError(outcome{err: causes[0]}, errReset)
		r.wantError(outcome{err: causes[1]}, breaker.ErrOpen)
		equal(t, "Fallback's response is untouched", cached.Body, nil)
	})
}

func TestAllocations(t *testing.T) {
	withDeadline, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	for name, test := range map[string]struct {
		ctx   context.Context
		reply reply
		most  float64
	}{
		"with a deadline":  {withDeadline, ok, 2},
		"with no deadline": {context.Background(), ok, 5},
		"refused":          {withDeadline, down, 1},
	} {
		req := request(test.ctx, "GET", "https://a-host-name-of-more-than-32-bytes.example:443/", nil)
		allocs := func(transport http.RoundTripper) float64 {
			return testing.AllocsPerRun(1000, func() {
				if resp, err := transport.RoundTrip(req); err == nil {
					resp.Body.Close()
				}
			})
		}
		got := allocs(must(breaker.NewTransport(test.reply, breaker.Config{OpenFor: time.Hour})))
		if name != "refused" {
			got -= allocs(test.reply)
		}
		if got > test.most {
			t.Errorf("%s: %v allocations added, want at most %v", name, got, test.most)
		}
	}
}
