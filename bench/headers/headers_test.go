// Package headers checks the headers that Sluice writes with an independent RFC 9651 parser.
package headers

import (
	"math"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/dunglas/httpsfv"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/httplimit"
	"github.com/sluice/sluice/internal/testkit/property"
)

func drawLimit(t *rapid.T) core.Limit {
	number := rapid.IntRange(1, 1e12)
	n, per := number.Draw(t, "n"), time.Duration(rapid.Int64Range(1, 3e17).Draw(t, "per"))
	per = max(per.Truncate(rapid.SampledFrom([]time.Duration{1, time.Millisecond, time.Second}).Draw(t, "unit")), 1)
	return rapid.SampledFrom([]core.Limit{
		core.TokenBucket(n, per), core.TokenBucket(n, per).Burst(number.Draw(t, "burst")), core.LeakyBucket(n, per).Queue(0),
		core.FixedWindow(n, per), core.SlidingWindow(n, per), core.Semaphore(n), core.Blocked(),
	}).Draw(t, "limit")
}

// items returns the parameters of each item in a header, having checked that it has the given names.
func items(t *rapid.T, header http.Header, field string, names ...string) (params []map[string]any) {
	list, err := httpsfv.UnmarshalList(header.Values(field))
	if err != nil || len(list) != len(names) {
		t.Fatalf("%s: %q has %d items, %v", field, header.Values(field), len(list), err)
	}
	for i, member := range list {
		item, values := member.(httpsfv.Item), map[string]any{}
		if item.Value != names[i] {
			t.Fatalf("%s names %q, want %q", field, item.Value, names[i])
		}
		for _, name := range item.Params.Names() {
			values[name], _ = item.Params.Get(name)
		}
		params = append(params, values)
	}
	return params
}

func TestHeadersParse(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		name, limit := rapid.StringMatching(`[ -~]{1,128}`).Draw(t, "name"), drawLimit(t)
		limiter, err := core.New(core.Config{Name: name, Policy: core.Policy{limit}})
		if err != nil {
			t.Skip(err)
		}
		handler := httplimit.PerIP(core.PerSecond(9))(httplimit.New(httplimit.Rule{Limiter: limiter})(http.NotFoundHandler()))
		for range 2 {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
			policy, state := items(t, w.Header(), "RateLimit-Policy", "ip", name)[1], items(t, w.Header(), "RateLimit", "ip", name)[1]

			quota, remaining := policy["q"].(int64), state["r"].(int64)
			if remaining < 0 || remaining > quota || quota < int64(limit.Capacity()) {
				t.Fatalf("%v: %v, %v", limit, policy, state)
			}
			if limit.Period() == 0 || quota == 999_999_999_999_999 { // the largest integer that a header can hold
				continue
			}
			rate, stated := float64(limit.N())/limit.Period().Seconds(), float64(quota)/float64(policy["w"].(int64))
			if math.Abs(stated/rate-1) > 1e-5 || state["t"].(int64) < 0 {
				t.Fatalf("%v: %v, %v", limit, policy, state)
			}
		}
	})
}
