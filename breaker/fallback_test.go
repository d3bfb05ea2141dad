package breaker_test

import (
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

func TestFallbackOn(t *testing.T) {
	var r *rig
	var cause error
	cfg := breaker.Config{
		MaxInFlight: 1,
		Retries:     1,
		FallbackOn:  func(resp *http.Response) bool { return resp.StatusCode >= 429 },
		Fallback: func(req *http.Request, err error) (*http.Response, error) {
			switch cause = err; req.URL.Path {
			case "/decline":
				return nil, nil
			case "/fail":
				return nil, err
			case "/panic":
				panic("boom")
			}
			r.answer(status(203))
			return r.client.Get(hostA) // needs the place that the picked response had
		},
	}
	withRig(t, cfg, func(made *rig) {
		r = made
		r.wantStatus(r.calls(1, inTurn(down, status(404))), 404)
		equal(t, "cause after a retry that worked", cause, nil)

		r.wantStatus(r.calls(1, status(429, "Retry-After", "3600")), 203)
		picked, _ := errors.AsType[*breaker.StatusError](cause)
		equal(t, "cause", *picked, breaker.StatusError{Key: hostA, StatusCode: 429, RetryAfter: time.Hour})

		r.answer(status(429, "Retry-After", "3600"))
		equal(t, "declined", r.get(hostA+"/decline"), outcome{status: 429, body: "Too Many Requests"})
		got := r.get(hostA + "/fail")
		r.wantError(got, cause)
		equal(t, "panic", panics(func() { r.get(hostA + "/panic") }), "boom")
	})
}

// TestFailingOver follows the recipe in docs/breaker.md.
func TestFailingOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budgets := core.Config{Policy: core.Policy{core.PerHour(100)}, Plans: core.Plans{"b.example": {core.PerHour(50)}}}
		cfg := breaker.Config{
			FollowLimits: true,
			Limiter:      core.MustNew(budgets),
			Charge: func(r *http.Request) core.Request {
				return core.Request{Plan: r.URL.Host, Cost: int(r.ContentLength)}
			},
		}
		second := newRig(t, cfg)
		second.answer(func(req *http.Request) (*http.Response, error) {
			body, err := io.ReadAll(req.Body)
			if err != nil {
				return nil, err
			}
			return withText(ok, req.URL.Host+req.Header.Get("Authorization")+string(body))(req)
		})
		cfg.FallbackOn = func(resp *http.Response) bool { return resp.StatusCode == 429 || resp.StatusCode >= 500 }
		cfg.Fallback = func(r *http.Request, _ error) (*http.Response, error) {
			r.URL.Host, r.Host = "b.example", ""
			r.Header.Set("Authorization", " key ")
			return second.client.Do(r)
		}
		first := newRig(t, cfg)
		post := func(answer reply, body io.Reader) outcome {
			first.answer(answer)
			req := request(t.Context(), "POST", hostA, body)
			defer func() { equal(t, "the caller's request", req.URL.Host+req.Header.Get("Authorization"), "a.example") }()
			return first.do(req)
		}
		const prompt, fromB = "prompt", "b.example key prompt"
		equal(t, "healthy", post(ok, strings.NewReader(prompt)).body, "OK")
		equal(t, "500", post(down, strings.NewReader(prompt)).body, fromB)
		equal(t, "unreachable", post(unreachable, strings.NewReader(prompt)).body, fromB)
		equal(t, "a spent body is not sent empty", post(down, io.MultiReader(strings.NewReader(prompt))).err != nil, true)

		equal(t, "the last tokens", post(ok, strings.NewReader(strings.Repeat("x", 80))).body, "OK")
		equal(t, "no tokens left", post(ok, strings.NewReader(prompt)).body, fromB)
		time.Sleep(time.Hour)
		equal(t, "429", post(status(429, "Retry-After", "600"), strings.NewReader(prompt)).body, fromB)
		equal(t, "no requests left", post(ok, strings.NewReader(prompt)), outcome{status: 200, body: fromB})
		first.wantArrived(6)
	})
}
