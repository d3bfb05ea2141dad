package webtest

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/echolimit"
	"github.com/sluice/sluice/echolimit/echo5"
	"github.com/sluice/sluice/ginlimit"
	"github.com/sluice/sluice/httplimit"
	"github.com/sluice/sluice/ops/rules"
)

func loadRules(t *testing.T, path, text string) *rules.Set {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	set, err := rules.Load(path, rules.Options{OnReload: func(error) {}})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func (k kit) from(set *rules.Set) middleware {
	return map[string]middleware{
		"gin": ginlimit.From(set), "echo4": echolimit.From(set), "echo5": echo5.From(set),
		"http": httplimit.From(set,
			httplimit.ValueKey{Name: "account", Key: contextKey("account")},
			httplimit.ValueKey{Name: "plan", Key: contextKey("plan")}),
	}[k.name]
}

// file returns the middleware for a rules file.
func (k kit) file(t *testing.T, text string) middleware {
	t.Helper()
	return k.from(loadRules(t, filepath.Join(t.TempDir(), "limits.yaml"), text))
}

func (k kit) serveFile(t *testing.T, text string) http.Handler {
	t.Helper()
	return k.app(ok, nil, k.file(t, text))
}

func TestFromFollowsReloads(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		path := filepath.Join(t.TempDir(), "limits.yaml")
		set := loadRules(t, path, "rules: {name: api, limit: 1/hour}")
		app := k.app(ok, nil, k.from(set))
		go set.Watch(t.Context())
		expect(t, app, call{}, 200, 429)
		loadRules(t, path, "rules: {name: api, limit: 3/hour}")
		time.Sleep(2 * time.Second)
		expect(t, app, call{}, 200, 200, 429)
	})
}

func TestFromAppliesEveryMatchingRuleAndRefunds(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.serveFile(t, `rules:
  - {name: all, limit: 3/hour}
  - {name: v1, limit: 1/hour, match: {routes: /v1/*, methods: get}}`)
		expectHeaders(t, call{path: "v1/items"}.to(app), "RateLimit-Policy", `"all";q=3;w=3600, "v1";q=1;w=3600`)
		expect(t, app, call{method: "HEAD", path: "v1/items"}, 429, 429, 429)
		expect(t, app, call{method: "POST", path: "v1/items"}, 200, 200, 429)
	})
}

func TestFromQueuesLast(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.serveFile(t, "rules: [{name: paced, limit: leaky 1/s}, {name: quota, limit: 2/hour}]")
		begin := time.Now()
		expect(t, app, call{}, 200, 200, 429)
		if waited := time.Since(begin); waited != time.Second {
			t.Errorf("waited %v, want 1s for the second call and none for the refused one", waited)
		}
	})
}

func TestFromKeys(t *testing.T) {
	const other = "203.0.113.9:1"
	for key, calls := range map[string]struct{ first, same, apart call }{
		"ip":                  {call{}, call{path: "u/1"}, from(other)},
		"route":               {call{path: "u/1"}, call{path: "u/2", peer: other}, call{}},
		"header:X-Key":        {with("X-Key", "192.0.2.1"), from(other, "X-Key", "192.0.2.1"), call{}},
		"basic_user":          {with("Authorization", "Basic YTpi"), from(other, "Authorization", "Basic YTpj"), with("Authorization", "Basic Yjpi")},
		"[ip, route]":         {call{path: "u/1"}, call{path: "u/2"}, call{path: "u/1", peer: other}},
		"value:never-present": {call{}, call{}, from(other)},
	} {
		t.Run(key, func(t *testing.T) {
			each(t, func(t *testing.T, k kit) {
				app := k.serveFile(t, "rules: {name: api, limit: 1/hour, key: "+key+"}")
				expect(t, app, calls.first, 200)
				expect(t, app, calls.same, 429)
				expect(t, app, calls.apart, 200)
			})
		})
	}
}

func TestFromPlansCostsAndSharedLimits(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		limits := k.file(t, `rules:
  - {name: export, match: {routes: /v1/items}, shares: api, cost: 2}
  - name: api
    except: [{routes: /v1/items}, {values: {account: staff}}]
    key: value:account
    plan: value:plan
    limit: 1/hour
    plans: {pro: 3/hour, internal: unlimited, suspended: blocked}`)
		as := func(account any, plan string) http.Handler {
			return k.app(ok, map[string]any{"account": account, "plan": plan}, limits)
		}
		expect(t, as(1, "unheard-of"), call{}, 200, 429)
		expect(t, as(2, "pro"), call{path: "v1/items"}, 200, 429)
		expect(t, as(2, "pro"), call{}, 200, 429)
		expect(t, as(3, "internal"), call{}, 200, 200)
		expect(t, as(4, "suspended"), call{}, 429)
		expect(t, as("staff", "suspended"), call{}, 200)
	})
}

func TestFromShadowNeverRefuses(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		set := loadRules(t, filepath.Join(t.TempDir(), "limits.yaml"),
			"rules: {name: api, shadow: true, key: everyone, limit: 1/hour, plan: header:Plan, plans: {suspended: blocked}}")
		app := k.app(ok, nil, k.from(set))
		expect(t, app, call{}, 200, 200)
		expect(t, app, from("203.0.113.9:1"), 200)
		expect(t, app, with("Plan", "suspended"), 200)
		if got := set.Limiter("api").Stats().ShadowRefused; got != 3 {
			t.Errorf("%d shadow refusals, want 3", got)
		}
	})
}

func TestFromCountsOnlyFailures(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.app(func(c any, w http.ResponseWriter, r *http.Request) error {
			if r.Header.Get("Password") != "right" {
				return errDenied
			}
			return ok(c, w, r)
		}, nil, k.file(t, "rules: {name: login, limit: 2/hour, count: failures, ratelimit_headers: x-ratelimit}"))
		expect(t, app, with("Password", "right"), 200, 200, 200)
		expectHeaders(t, with("Password", "right").to(app), "X-RateLimit-Limit", "2", "RateLimit", "")
		expect(t, app, with("Password", "wrong"), 401)
	})
}

func TestFromAddressesBehindProxies(t *testing.T) {
	const proxy, stranger, xff = "10.0.0.1:1", "172.16.0.1:1", "X-Forwarded-For"
	each(t, func(t *testing.T, k kit) {
		app := k.serveFile(t, `trusted_proxies: 10.0.0.0/8
rules:
  - {name: ban, limit: blocked, match: {addresses: [203.0.113.0/24, unix]}, response: {status: 403}}
  - {name: api, limit: 1/hour, except: {addresses: [172.16.0.0/12, 198.51.100.7]}}`)
		expect(t, app, from(proxy, xff, "198.51.100.7, 203.0.113.5"), 403)
		expect(t, app, from("[::ffff:203.0.113.5]:1", xff, "198.51.100.7"), 403)
		expect(t, app, from("@"), 403)
		expect(t, app, from(proxy, xff, "198.51.100.7"), 200, 200)
		expect(t, app, from(proxy, xff, "198.51.100.8"), 200, 429)
		expect(t, app, from(proxy, xff, "198.51.100.9"), 200, 429)
		expect(t, app, from(stranger), 200, 200)
		expect(t, app, from(stranger, xff, "198.51.100.7"), 200, 429)

		app = k.serveFile(t, "{trusted_proxies: 10.0.0.0/8, proxy_header: x-real-ip, rules: {name: api, limit: 1/hour}}")
		expect(t, app, from(proxy, "X-Real-IP", "198.51.100.8"), 200, 429)
		expect(t, app, from(proxy, "X-Real-IP", "198.51.100.9"), 200)
	})
}

func TestFromMatchesHostsUsersAndPreflights(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.serveFile(t, `rules:
  name: off
  limit: blocked
  match: [{headers: {host: Beta.example.com}}, {basic_users: a}, {headers: {Origin: "*"}}]
  except: {preflight: true}`)
		for host, want := range map[string]int{"beta.example.com": 429, "BETA.example.com.:8080": 429, "example.com": 200} {
			r := call{}.request()
			if r.Host = host; record(app, r).Code != want {
				t.Errorf("host %s: want status %d", host, want)
			}
		}
		expect(t, app, with("Authorization", "Basic YTpi"), 429)
		expect(t, app, with("Authorization", "Basic Yjpi"), 200)
		expect(t, app, with("Origin", "https://example.com"), 429)
		expect(t, app, call{method: "OPTIONS", header: []string{"Origin", "https://example.com", "Access-Control-Request-Method", "PUT"}}, 200)
	})
}

func TestFromResponses(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		for _, test := range []struct {
			response          string
			status            int
			contentType, body string
		}{
			{"{status: 503, body: <b>later</b>}", 503, "text/plain; charset=utf-8", "<b>later</b>"},
			{"{body: slow down}", 429, "text/plain; charset=utf-8", "slow down"},
			{"{status: 200, body: '[]', content_type: application/json}", 200, "application/json", "[]"},
			{"{status: 403}", 403, "application/problem+json", `{"type":"about:blank","title":"Forbidden","status":403,"violated-policies":["api"]}`},
		} {
			app := k.serveFile(t, "rules: {name: api, limit: 1/min, response: "+test.response+"}")
			expect(t, app, call{}, 200)
			w := call{}.to(app)
			if w.Code != test.status || strings.TrimSpace(w.Body.String()) != test.body {
				t.Errorf("%s: %d %q", test.response, w.Code, w.Body)
			}
			expectHeaders(t, w, "Content-Type", test.contentType, "Retry-After", "60")
		}
	})
}

func TestFromPanicsAtStartUpWithoutALoadedSet(t *testing.T) {
	for _, set := range []ginlimit.RuleSet{nil, (*rules.Set)(nil), new(rules.Set)} {
		func() {
			defer func() {
				if err, _ := recover().(error); err == nil || !strings.Contains(err.Error(), "rules.Load") {
					t.Errorf("%#v: got %v", set, err)
				}
			}()
			ginlimit.From(set)
		}()
	}
}
