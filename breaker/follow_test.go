package breaker_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/httplimit"
)

var following = breaker.Config{FollowLimits: true}

// limitedServer is Sluice's own middleware, with one key for all callers.
func limitedServer(policy string, style sluice.HeaderStyle) http.Handler {
	limiter := core.MustNew(core.Config{Policy: must(core.ParsePolicy(policy))})
	return httplimit.New(httplimit.Rule{Limiter: limiter, Headers: style})(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) }))
}

// across serves calls over a network whose delay each way is random, so that calls overtake each other.
func across(roundTrip time.Duration, handler http.Handler) reply {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	travel := func() {
		mu.Lock()
		delay := time.Duration((0.25 + random.Float64()/2) * float64(roundTrip))
		mu.Unlock()
		time.Sleep(delay)
	}
	return func(*http.Request) (*http.Response, error) {
		travel()
		defer travel()
		w := httptest.NewRecorder()
		w.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
		handler.ServeHTTP(w, httptest.NewRequest("GET", "/", nil))
		return w.Result(), nil
	}
}

// flatOut calls for a minute from n goroutines, and counts the 200s and the 429s.
func (r *rig) flatOut(n int) (passed, throttled float64) {
	ctx, cancel := context.WithCancel(r.Context())
	defer time.AfterFunc(time.Minute, cancel).Stop()
	var counts [600]atomic.Int64
	together(n, func() {
		for ctx.Err() == nil {
			got := r.do(request(ctx, "GET", hostA, nil))
			if counts[got.status].Add(1); got.err != nil {
				time.Sleep(100 * time.Millisecond)
			}
		}
	})
	return float64(counts[200].Load()), float64(counts[429].Load())
}

func TestFollowingASluiceServer(t *testing.T) {
	for policy, allowed := range map[string]float64{
		"2/s":                        122,
		"5/s":                        305,
		"1/s":                        61,
		"sliding 2/s":                120,
		"sliding 5/s":                300,
		"sliding 40/30s":             80,
		"fixed 100/s":                6000,
		"10/s":                       610,
		"100/s":                      6100,
		"50/s burst 10":              3010,
		"10/s burst 25":              625,
		"90/min":                     180,
		"600/min burst 20":           620,
		"fixed 10/s":                 600,
		"fixed 50/s aligned UTC":     3000,
		"fixed 100/10s":              600,
		"fixed 300/min":              300,
		"sliding 10/s":               600,
		"sliding 50/s":               3000,
		"sliding 100/s":              6000,
		"sliding 100/10s":            600,
		"sliding 20/5s":              240,
		"20/s, fixed 100/10s":        600,
		"sliding 20/s, concurrent 5": 1200,
	} {
		for _, callers := range []int{1, 50} {
			for name, style := range map[string]sluice.HeaderStyle{"default": sluice.DraftHeaders, "X": sluice.XRateLimitHeaders} {
				t.Run(fmt.Sprint(policy, " from ", callers, " in style ", name), func(t *testing.T) {
					mostThrottled := 0.01
					if style == sluice.XRateLimitHeaders && strings.Contains(policy, ",") {
						mostThrottled = 0.03 // these headers show only one limit of several
					}
					withRig(t, following, func(r *rig) {
						time.Sleep(300 * time.Millisecond) // off the whole second
						r.answer(across(4*time.Millisecond, limitedServer(policy, style)))
						passed, throttled := r.flatOut(callers)
						r.Logf("%.1f%% of the allowed calls, %.2f%% 429s", 100*passed/allowed, 100*throttled/(passed+throttled))
						if passed == 0 || throttled >= mostThrottled*(passed+throttled) ||
							style == sluice.DraftHeaders && passed < 0.95*allowed {
							r.Errorf("%v of %v allowed calls passed, and %v got 429", passed, allowed, throttled)
						}
					})
				})
			}
		}
	}
}

func TestFollowingALimitThatAnotherClientShares(t *testing.T) {
	for _, policy := range []string{"20/s", "fixed 20/s", "sliding 100/5s"} {
		withRig(t, following, func(r *rig) {
			server := across(4*time.Millisecond, limitedServer(policy, sluice.DraftHeaders))
			other := newRig(r.T, following)
			r.answer(server)
			other.answer(server)
			var otherPassed, otherThrottled float64
			var wg sync.WaitGroup
			wg.Go(func() { otherPassed, otherThrottled = other.flatOut(1) })
			passed, throttled := r.flatOut(1)
			wg.Wait()
			if passed, throttled = passed+otherPassed, throttled+otherThrottled; passed < 0.95*1200 || throttled > 0.1*passed {
				t.Errorf("%s: %v of 1200 passed, and %v got 429", policy, passed, throttled)
			}
		})
	}
}

func (r *rig) wantLimited(got outcome, retryAfter time.Duration) {
	r.Helper()
	r.wantError(got, core.ErrLimited)
	refused, _ := errors.AsType[*core.RefusedError](got.err)
	equal(r.T, "RetryAfter", refused.RetryAfter, retryAfter)
}

func TestHeadersThatAreFollowed(t *testing.T) {
	const s, bubbleStart = time.Second, 946684800
	xReset := func(value any, more ...string) reply {
		return status(200, append(more, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", fmt.Sprint(value))...)
	}
	for name, test := range map[string]struct {
		first reply
		wait  time.Duration
	}{
		"none":                  {ok, 0},
		"RateLimit":             {status(200, "RateLimit", `"a";r=0;t=7`), 7 * s},
		"version 12":            {status(200, "RateLimit", `"a";a=0;w=7`, "RateLimit-Policy", `"a";q=1;w=60`), 7 * s},
		"version 12, some left": {status(200, "RateLimit", `"a";a=2;w=7`), 0},
		"some remain":           {status(200, "RateLimit", `"a";r=2;t=7`), 0},
		"several limits":        {status(200, "RateLimit", `"a";r=5;t=30, "b";t=3;r=0, "c";r=0;t=2`), 3 * s},
		"a name with commas":    {status(200, "RateLimit", `"a\",;r=9;t=9";r=0;t=4`), 4 * s},
		"a semaphore":           {status(200, "RateLimit", `"a";r=0`), 0},
		"seconds":               {xReset(2.5), 2500 * time.Millisecond},
		"Unix time":             {xReset(bubbleStart + 9), 9 * s},
		"Unix milliseconds":     {xReset(int64(bubbleStart+9) * 1000), 9 * s},
		"Unix time in the past": {xReset(bubbleStart - 9), 0},
		"a skewed clock":        {xReset(bubbleStart+3602, "Date", "Sat, 01 Jan 2000 01:00:00 GMT"), 2 * s},
		"requests":              {status(200, "x-ratelimit-remaining-requests", "0", "x-ratelimit-reset-requests", "1s20ms"), 1020 * time.Millisecond},
		"RateLimit-Reset":       {status(200, "RateLimit-Remaining", "0", "RateLimit-Reset", "6"), 6 * s},
		"Retry-After":           {status(429, "Retry-After", "5"), 5 * s},
		"Retry-After on a 503":  {status(503, "Retry-After", "5"), 5 * s},
		"Retry-After on a 202":  {status(202, "Retry-After", "5"), 0},
		"retry-after-ms":        {status(429, "Retry-After", "1", "retry-after-ms", "20"), 20 * time.Millisecond},
		"Retry-After overrules": {status(429, "Retry-After", "2", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "50"), 2 * s},
		"a bare 429":            {status(429), s},
		"negative":              {xReset(-5), 0},
		"not a number":          {xReset("NaN"), 0},
		"too long":              {status(200, "RateLimit", `"a";r=0;t=7`+strings.Repeat(" ", 5000)+",b"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, following, func(r *rig) {
				r.calls(1, test.first)
				equal(t, "next call", r.calls(1, ok), outcome{status: 200, body: "OK", took: test.wait})
				equal(t, "the one after", r.get(hostA).took, 0)
			})
		})
	}
}

func TestResetThatIsTooFarOff(t *testing.T) {
	for reset, told := range map[string]time.Duration{"3600": time.Hour, strings.Repeat("9", 400): time.Minute} {
		withRig(t, following, func(r *rig) {
			r.calls(1, status(200, "RateLimit", `"a";r=0;t=`+reset))
			got := r.calls(1, ok)
			r.wantLimited(got, told)
			equal(t, "took", got.took, 0)
			r.wantStatus(r.get(hostB), 200)
			time.Sleep(time.Minute)
			r.wantStatus(r.calls(3, ok), 200)
			r.wantTotals(breaker.Counts{Successes: 5, Refusals: 1})
		})
	}
}

func TestWaitForAResetRespectsTheCaller(t *testing.T) {
	withRig(t, following, func(r *rig) {
		r.answer(inTurn(status(200, "RateLimit", `"a";r=0;t=20`), ok))
		r.get(hostA)
		go r.get(hostA) // first in line
		synctest.Wait()
		got := r.getWithin(5 * time.Second)
		r.wantLimited(got, 20*time.Second)
		equal(t, "time to refuse", got.took, 0)
		equal(t, "time to cancel", r.getAndCancel(time.Second, hostA).took, time.Second)
		equal(t, "a call with just enough time", r.getWithin(20*time.Second), outcome{status: 200, body: "OK", took: 19 * time.Second})
		synctest.Wait()
		r.wantTotals(breaker.Counts{Successes: 3, Refusals: 1})
	})
}

func TestCallInLineIsRefusedAsSoonAsTheResetIsKnown(t *testing.T) {
	withRig(t, following, func(r *rig) {
		r.answer(inTurn(after(100*ms, status(200, "RateLimit", `"a";r=0;t=30`)), ok))
		var patient sync.WaitGroup
		defer patient.Wait()
		for range 2 {
			patient.Go(func() { r.get(hostA) })
			synctest.Wait()
		}
		got := r.getWithin(10 * time.Second)
		r.wantLimited(got, 30*time.Second)
		equal(t, "took", got.took, 100*ms)
	})
}

func TestLongestOfSeveralHoldsStands(t *testing.T) {
	withRig(t, following, func(r *rig) {
		r.answer(inTurn(ok, after(ms, status(429, "Retry-After", "30")), after(2*ms, status(429, "Retry-After", "3")), ok))
		r.get(hostA)
		together(2, func() { r.get(hostA) })
		equal(t, "took", r.get(hostA).took, 30*time.Second-ms)
	})
}

func TestScouts(t *testing.T) {
	t.Run("a slow upstream is not held to one call", func(t *testing.T) {
		withRig(t, following, func(r *rig) {
			r.answer(after(30*time.Second, ok))
			start := time.Now()
			together(50, func() { r.get(hostA) })
			equal(t, "took", time.Since(start), 36*time.Second)
		})
	})
	t.Run("one that fails, panics or is refused holds up nobody", func(t *testing.T) {
		withRig(t, breaker.Config{FollowLimits: true, Limiter: core.MustNew(core.Config{Policy: core.Policy{core.PerHour(9)}}),
			Charge: func(req *http.Request) core.Request { return core.Request{Cost: len(req.URL.Path)} },
		}, func(r *rig) {
			r.calls(1, unreachable)
			equal(t, "panic", panics(func() { r.calls(1, func(*http.Request) (*http.Response, error) { panic("boom") }) }), "boom")
			r.wantError(r.get(hostA+"/far-too-costly"), core.ErrLimited)
			equal(t, "outcome", r.calls(1, ok), outcome{status: 200, body: "OK"})
		})
	})
}

// FuzzLimitHeaders checks that no headers can hold up calls for longer than MaxOpenFor.
func FuzzLimitHeaders(f *testing.F) {
	f.Add(`"a";r=0;t=5, "b";r=3;t=99999999999999999999`, `"a";q=10;w=1`, "0", "6m0s", "20.5", true)
	f.Add(`"a\`, `"a";q=0;w=0`, "1e9", "946684809", "-1", false)
	f.Add(`a;r=0;t=1,a;r=0;t=2;,,;`, `a;q=2;w=99999999999999999999`, ".", "-3s", "", true)
	f.Add("", "", "0", "99999999999999999999", "99999999999999999999", true)
	f.Fuzz(func(t *testing.T, list, policy, remaining, reset, ms string, throttled bool) {
		withRig(t, following, func(r *rig) {
			r.calls(1, status(map[bool]int{false: 200, true: 429}[throttled], "RateLimit", list, "RateLimit-Policy", policy,
				"X-RateLimit-Remaining", remaining, "X-RateLimit-Reset", reset, "Retry-After-Ms", ms))
			start := time.Now()
			for range 3 {
				if got := r.calls(1, ok); got.err != nil {
					refused, isRefusal := errors.AsType[*core.RefusedError](got.err)
					equal(t, "a refusal with a wait", isRefusal && refused.RetryAfter > 0, true)
				}
			}
			equal(t, "waited at most MaxOpenFor", time.Since(start) <= time.Minute, true)
			time.Sleep(time.Minute - time.Since(start))
			equal(t, "after MaxOpenFor", r.calls(3, ok), outcome{status: 200, body: "OK"})
		})
	})
}
