package webtest

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

// numbered returns a Policy function that makes a limit of the number in the header N.
func (k kit) numbered(limit func(n int) core.Limit) func(any) core.Policy {
	return func(c any) core.Policy {
		if n, err := strconv.Atoi(k.Header("N")(c)); err == nil {
			return core.Policy{limit(n)}
		}
		return nil
	}
}

func TestEachCustomersNumbersAreInTheHeaders(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		monthly := func(n int) core.Limit { return core.Monthly(n, time.UTC).From(n%20 + 2) }
		app := k.serve(rule{Limiter: limiter(core.PerHour(1)), Key: k.Header("N"), Policy: k.numbered(monthly)})
		for n := 1; n < 100; n++ {
			name := fmt.Sprintf(`"api-fixed-month-UTC-from-%d"`, n%20+2)
			expectHeaders(t, with("N", strconv.Itoa(n)).to(app),
				"RateLimit-Policy", fmt.Sprintf("%s;q=%d;w=2678400", name, n), "RateLimit", fmt.Sprintf("%s;r=%d;t=%d", name, n-1, (n%20+1)*86400))
		}
		expectHeaders(t, with("N", "1").to(app), "Retry-After", "172800")
		expect(t, app, call{}, 200, 429) // an empty policy leaves the limiter's own

		app = k.serve(rule{Limiter: limiter(core.PerHour(1)), Policy: k.numbered(core.PerHour)})
		for n := 1; n < 100; n++ {
			expectHeaders(t, with("N", strconv.Itoa(2*n)).to(app), "RateLimit-Policy", fmt.Sprintf(`"api";q=%d;w=3600`, 2*n))
		}
	})
}

func TestABadPolicyIsA500AndOneLogLine(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	each(t, func(t *testing.T, k kit) {
		var log bytes.Buffer
		slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
		earlier, bad := limiter(core.PerHour(1)), rule{Limiter: limiter(core.Unlimited()), Policy: k.numbered(core.PerHour)}
		app := k.serve(rule{Limiter: earlier}, bad)
		expect(t, app, with("N", "0"), 500, 500, 500)
		expect(t, app, with("N", "1"), 200)
		checked := k.app(func(c any, w http.ResponseWriter, _ *http.Request) error {
			_, err := k.Check(c, w, bad, "k")
			if !strings.HasPrefix(k.name, "echo") {
				return nil
			}
			return err
		}, nil)
		expect(t, checked, with("N", "0"), 500, 500)
		if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), "the number is 0") {
			t.Errorf("the log is %q", &log)
		}
	})
}

func TestAPolicyWithAQueueGoesLast(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		queued := k.numbered(func(n int) core.Limit { return core.PerSecond(n).Queue(1) })
		app := k.serve(rule{Limiter: limiter(core.Blocked()), Policy: queued}, rule{Limiter: limiter(core.PerHour(2))})
		start := time.Now()
		expect(t, app, with("N", "1"), 200, 200, 429)
		if took := time.Since(start); took != time.Second {
			t.Errorf("took %v, want only the second request to wait", took)
		}
	})
}

func TestOnAdmittedGetsThePermit(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		var permit *core.Permit
		var left []int
		app := k.app(func(c any, w http.ResponseWriter, r *http.Request) error {
			left = append(left, permit.Usage().Remaining)
			permit.SetCost(3)
			return ok(c, w, r)
		}, nil, k.New(
			rule{Limiter: limiter(core.PerHour(9)), OnAdmitted: func(_ any, p *core.Permit) { permit = p }},
			rule{Limiter: limiter(core.PerHour(2))},
		))
		expect(t, app, call{}, 200, 200)
		permit = nil
		expect(t, app, call{}, 429)
		if fmt.Sprint(left) != "[8 5]" || permit != nil {
			t.Errorf("the handler saw %v left, and a refused request gave the permit %v", left, permit)
		}
	})
}

func TestALockoutFromAFile(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.app(func(c any, w http.ResponseWriter, r *http.Request) error {
			if r.Header.Get("Password") != "right" {
				w.WriteHeader(http.StatusUnauthorized)
				return nil
			}
			return ok(c, w, r)
		}, nil, k.file(t, "rules: [{name: login, limit: sliding 2/1m ban 1h to 24h, count: failures}]"))
		for _, seconds := range []string{"3600", "7200"} {
			expect(t, app, with("Password", "right"), 200, 200, 200)
			expect(t, app, call{}, 401, 401, 429)
			expectHeaders(t, with("Password", "right").to(app), "Retry-After", seconds, "RateLimit", `"login";r=0;t=`+seconds)
			time.Sleep(2 * time.Hour)
		}
	})
}

func TestKeyIsWhatMiddlewareCharges(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		for _, text := range []string{"ann", "10.0.0.1", `\a|b`, "@", "2001:db8::/64"} {
			for key, keyFunc := range map[string]keyFunc{
				sluice.Key(text):              k.Header("A"),
				sluice.Key("192.0.2.1", text): k.Join(k.IP(), k.Header("A")),
			} {
				l := limiter(core.PerHour(1))
				app := k.serve(rule{Limiter: l, Key: keyFunc})
				expect(t, app, with("A", text), 200, 429)
				if err := l.Reset(t.Context(), core.Request{Key: key}); err != nil {
					t.Fatal(err)
				}
				expect(t, app, with("A", text), 200)
			}
		}
	})
}
