package webtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

func TestDraftHeaders(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		for _, c := range []struct{ limits, policy, state string }{
			{"100/min", `"api";q=100;w=60`, `"api";r=99;t=1`},
			{"10/s burst 20", `"api";q=20;w=2`, `"api";r=19;t=1`},
			{"10/s burst 2", `"api";q=10;w=1`, `"api";r=1;t=1`},
			{"1/100ms", `"api";q=10;w=1`, `"api";r=0;t=1`},
			{"1/1500ms burst 3", `"api";q=4;w=6`, `"api";r=2;t=2`},
			{"leaky 10/s", `"api";q=10;w=1`, `"api";r=10;t=1`},
			{"sliding 5/30s", `"api";q=5;w=30`, `"api";r=4;t=30`},
			{"concurrent 3", `"api";q=3;qu="concurrent-requests"`, `"api";r=2`},
			{"1/s, fixed 9/day, 1/h shadow", `"api-token-1s";q=1;w=1, "api-fixed-1d";q=9;w=86400`, `"api-token-1s";r=0;t=1, "api-fixed-1d";r=8;t=86400`},
			{"unlimited", "", ""},
			{"1/h shadow", "", ""},
		} {
			policy, err := core.ParsePolicy(c.limits)
			if err != nil {
				t.Fatal(err)
			}
			expectHeaders(t, call{}.to(k.serve(rule{Limiter: limiter(policy...)})),
				"RateLimit-Policy", c.policy, "RateLimit", c.state, "Retry-After", "", "X-RateLimit-Limit", "")
		}
	})
}

// Header values that recur are remembered, which must show in no response.
func TestEachResponseHasItsOwnTrueHeaders(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.serve(rule{Limiter: limiter(core.FixedWindow(40, time.Hour)), Key: k.Header("Key")})
		for round := range 40 {
			for client := range 30 {
				w := with("Key", fmt.Sprint(client)).to(app)
				expectHeaders(t, w, "RateLimit-Policy", `"api";q=40;w=3600`, "RateLimit", fmt.Sprintf(`"api";r=%d;t=%d`, 39-round, 3600-15*round))
				w.Header()["Ratelimit"][0], w.Header()["Ratelimit-Policy"][0] = "changed", "in place"
			}
			time.Sleep(15 * time.Second) // so that r+t recurs, with other numbers
		}
	})
}

func TestStackedMiddlewareAddsItems(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		odd := core.MustNew(core.Config{Name: `a "b" \`, Policy: core.Policy{core.PerMinute(1)}})
		app := k.app(ok, nil, k.PerIP(core.PerHour(60)), k.New(rule{Limiter: odd}))
		expectHeaders(t, call{}.to(app), "RateLimit", `"ip";r=59;t=60, "a \"b\" \\";r=0;t=60`)
	})
}

func TestLimitsOfOneNameAreToldApart(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.app(ok, nil, k.PerIP(core.PerHour(60)), k.PerIP(core.PerHour(30)), k.PerIP(core.PerHour(1)))
		expectHeaders(t, call{}.to(app), "RateLimit-Policy", `"ip";q=60;w=3600, "ip#2";q=30;w=3600, "ip#3";q=1;w=3600`)
		if body := (call{}).to(app).Body.String(); !strings.Contains(body, `["ip#3"]`) {
			t.Errorf("the body is %s", body)
		}
		app = k.serve(rule{Limiter: limiter(core.PerHour(60))}, rule{Limiter: limiter(core.PerHour(1))})
		expectHeaders(t, call{}.to(app), "RateLimit", `"api";r=59;t=60, "api#2";r=0;t=3600`)
		expectHeaders(t, call{}.to(app), "RateLimit", `"api#2";r=0;t=3600`)
	})
}

func TestXRateLimitMergesWithAnUpstream(t *testing.T) {
	_, forward := proxyTo(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-RateLimit-Limit", "77")
		w.Header().Set("X-RateLimit-Remaining", r.URL.RawQuery)
		if r.Method == http.MethodGet {
			fmt.Fprint(w, "body")
		}
	})
	eachLive(t, func(t *testing.T, k kit) {
		for _, method := range []string{http.MethodGet, http.MethodPut} {
			for theirs, want := range map[string][2]string{"3": {"77", "3"}, "50": {"10", "9"}, "many": {"10", "9"}} {
				app := k.app(forward, nil, k.New(rule{Limiter: limiter(core.PerHour(10)), Headers: sluice.XRateLimitHeaders}))
				w := record(app, call{method: method, path: "?" + theirs}.request().WithContext(t.Context()))
				expectHeaders(t, w, "X-RateLimit-Limit", want[0], "X-RateLimit-Remaining", want[1])
				if hasReset := w.Result().Header.Get("X-RateLimit-Reset") != ""; hasReset != (want[0] == "10") {
					t.Errorf("the reset is another limit's: %v", w.Result().Header)
				}
			}
		}
	})
}

func TestHeaderStyles(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		reset := fmt.Sprint(time.Now().Add(time.Hour).Unix())
		for style, want := range map[sluice.HeaderStyle][]string{
			sluice.XRateLimitHeaders: {"X-RateLimit-Limit", "1", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset, "RateLimit", ""},
			sluice.BothHeaders:       {"X-RateLimit-Limit", "1", "RateLimit-Policy", `"api-token-1s";q=5;w=1, "api-token-1h";q=1;w=3600`},
			sluice.NoHeaders:         {"X-RateLimit-Limit", "", "RateLimit", "", "RateLimit-Policy", ""},
		} {
			app := k.serve(rule{Limiter: limiter(core.PerSecond(5), core.PerHour(1)), Headers: style})
			expectHeaders(t, call{}.to(app), want...)
			expectHeaders(t, call{}.to(app), append(want, "Retry-After", "3600")...)
		}
		app := k.serve(
			rule{Limiter: limiter(core.PerHour(3)), Headers: sluice.XRateLimitHeaders},
			rule{Limiter: limiter(core.PerHour(9)), Headers: sluice.XRateLimitHeaders},
		)
		expectHeaders(t, call{}.to(app), "X-RateLimit-Remaining", "2")
	})
}

func TestRetryAfter(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.serve(rule{Limiter: limiter(core.PerMinute(1))})
		queued := k.serve(rule{Limiter: limiter(core.PerMinute(1).Queue(1))})
		expect(t, app, call{}, 200)
		expect(t, queued, call{}, 200)
		time.Sleep(20500 * time.Millisecond)
		expectHeaders(t, call{}.to(app), "Retry-After", "40", "RateLimit", `"api";r=0;t=40`)
		expectHeaders(t, call{}.to(queued), "Retry-After", "30", "RateLimit", `"api";r=0;t=30`)
		expectHeaders(t, call{}.to(k.serve(rule{Limiter: limiter(core.Blocked())})), "Retry-After", "", "RateLimit-Policy", `"api";q=0`)
	})
}

func TestDefaultBody(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.serve(rule{Limiter: limiter(core.PerHour(1), core.PerSecond(5), core.FixedWindow(1, time.Minute), core.PerHour(1).Shadow())})
		expect(t, app, call{}, 200)
		w := call{}.to(app)
		expectHeaders(t, w, "Content-Type", "application/problem+json")
		var problem struct {
			Type     string
			Status   int
			Violated []string `json:"violated-policies"`
		}
		if err := json.Unmarshal(w.Body.Bytes(), &problem); err != nil {
			t.Fatal(err, w.Body)
		}
		if problem.Type != "https://iana.org/assignments/http-problem-types#quota-exceeded" || problem.Status != 429 ||
			!slices.Equal(problem.Violated, []string{"api-token-1h", "api-fixed-1m"}) {
			t.Errorf("the body is %s", w.Body)
		}
	})
}

func TestOnRefused(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		w := call{}.to(k.serve(rule{Limiter: limiter(core.Blocked()), OnRefused: func(w http.ResponseWriter, _ error) {
			w.Header().Set("Content-Type", "text/plain")
			w.WriteHeader(http.StatusTeapot)
			_, _ = io.WriteString(w, "later")
		}}))
		if w.Code != http.StatusTeapot || w.Body.String() != "later" {
			t.Errorf("got %d %q", w.Code, w.Body)
		}
		expectHeaders(t, w, "Content-Type", "text/plain", "RateLimit", `"api";r=0`)

		// One that only takes note leaves the default.
		var noted error
		expect(t, k.serve(rule{Limiter: limiter(core.Blocked()), OnRefused: func(_ http.ResponseWriter, err error) { noted = err }}), call{}, 429)
		if !errors.Is(noted, core.ErrLimited) {
			t.Errorf("OnRefused got %v", noted)
		}

		// One that sends only a body does not turn the refusal into a success.
		expect(t, k.serve(rule{Limiter: limiter(core.Blocked()), OnRefused: func(w http.ResponseWriter, _ error) {
			_, _ = io.WriteString(w, "later")
		}}), call{}, 429)
	})
}

func TestCheck(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		login := rule{Limiter: limiter(core.PerMinute(1), core.Semaphore(1))}
		app := k.app(func(c any, w http.ResponseWriter, r *http.Request) error {
			release, err := k.Check(c, w, login, r.URL.Query().Get("user"))
			if err != nil {
				return err
			}
			defer release()
			return ok(c, w, r)
		}, nil)
		expectHeaders(t, call{path: "?user=ann"}.to(app), "RateLimit", `"api-token-1m";r=0;t=60, "api-concurrent";r=0`)
		expectHeaders(t, call{path: "?user=ann"}.to(app), "Retry-After", "60", "Content-Type", "application/problem+json",
			"RateLimit", `"api-token-1m";r=0;t=60, "api-concurrent";r=1`)
		expect(t, app, call{path: "?user=bob"}, 200, 429)
		expect(t, app, call{}, 200, 429)
		login.Limiter = nil
		expect(t, app, call{}, 500)
	})
}
