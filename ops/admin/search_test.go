package admin_test

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ops/admin"
)

const plansFile = `rules: {name: api, key: header:X-Key, plan: header:X-Plan, limit: fixed 1000/day, plans: {pro: fixed 100000/day}}`

func (r *rig) useTerms(terms func(ctx context.Context, limiter, key string) (admin.Terms, error)) {
	r.handler = admin.MustNew(admin.Config{Parts: r.Parts, Authorize: admin.BasicAuth("ops", "sesame"), Terms: terms})
}

func TestAPlanIsNeverGuessed(t *testing.T) {
	run(t, plansFile, func(_ *testing.T, r *rig) {
		r.charge("api", core.Request{Key: "globex", Plan: "pro"}, 1120)
		r.charge("api", core.Request{Key: "acme", Plan: "free"}, 1001)
		r.search("acme", "Refused by api", "On the free plan", "1,000 of 1,000 used", "!pro plan")
		r.search("globex", "It depends on its plan", "api refuses it on the default plan, and not on the pro plan",
			"1,120 of 1,000 used", "1,120 of 100,000 used", "!Refused by", "!free")

		time.Sleep(2 * time.Minute) // long enough to have paid for a better plan
		r.search("acme", "It depends on its plan", "last 2m ago on plan free")
	})
}

func TestTheProgramSuppliesTerms(t *testing.T) {
	run(t, plansFile, func(_ *testing.T, r *rig) {
		own := core.Policy{core.Monthly(7, time.UTC)}
		r.useTerms(func(_ context.Context, _, key string) (admin.Terms, error) {
			if key == "hooli" {
				return admin.Terms{}, errors.New("no database")
			}
			return map[string]admin.Terms{"globex": {Plan: "pro"}, "initech": {Policy: own}}[key], nil
		})
		r.charge("api", core.Request{Key: "globex", Plan: "pro"}, 1120)
		r.charge("api", core.Request{Key: "hooli"}, 1)
		r.search("hooli", "as far as is known", "no database")
		r.search("globex", "Not refused", "1,120 of 100,000 used", "!of 1,000 used")
		r.post("lookup", `{"limiter": "api", "key": "globex"}`, "plan=pro", "limits/0/exceeded=false")

		r.charge("api", core.Request{Key: "initech", Policy: own}, 7)
		r.search("initech", "Refused by api", "On its own policy", "7 of 7 used", "passes in 31d, at 1 Feb 2000")
		r.post("reset", `{"limiter": "api", "key": "initech"}`, "cleared=true", "own_policy=true", "limits/0/remaining=7")
	})
}

func TestASlowHookDoesNotHideTheUsage(t *testing.T) {
	run(t, plansFile, func(_ *testing.T, r *rig) {
		r.useTerms(func(ctx context.Context, _, _ string) (admin.Terms, error) {
			<-ctx.Done()
			return admin.Terms{}, ctx.Err()
		})
		r.charge("api", core.Request{Key: "globex"}, 5)
		r.search("globex", "deadline exceeded", "5 of 100,000 used")
	})
}

func TestAPolicyOfItsOwnWithoutTheHook(t *testing.T) {
	run(t, "rules: {name: api, key: header:X-Key, limit: fixed 2/day}", func(_ *testing.T, r *rig) {
		req := core.Request{Key: "acme", Policy: core.Policy{core.FixedWindow(5, 24*time.Hour)}}
		r.charge("api", req, 3)
		r.search("acme", "unless it has other terms", "policy of their own", "!Refused by")
		r.charge("api", req, 3)
		r.search("acme", "Refused by api", "5 of 5 used")
	})
}

func TestEveryLimitIsShownAndCanBeCleared(t *testing.T) {
	run(t, `rules: [{name: a, key: header:X-Key, limit: 1/hour}, {name: b, key: header:X-Key, limit: 1/day}]`, func(_ *testing.T, r *rig) {
		r.Expect("acme", 200, 429)
		r.search(" acme ", "Refused by a and b", "passes in 1d", "Reset all (2)")
		r.expectText(textOf(r.submit(url.Values{"do": {"reset"}, "search": {"acme"}, "limiter": {"a"}, "key": {"acme"}})), "Reset acme on a.", "Refused by b")
		r.Expect("acme", 429)
		r.submit(url.Values{"do": {"reset"}, "limiter": {"a", "b"}, "key": {"acme", "acme"}})
		r.Expect("acme", 200)
	})
}

func TestARefusalIsNotBlamedOnANamesake(t *testing.T) {
	run(t, file, func(_ *testing.T, r *rig) {
		refusals := new(admin.Refusals)
		for _, n := range []int{1, 5} {
			r.Parts.Limiters = append(r.Parts.Limiters, core.MustNew(core.Config{Policy: core.Policy{core.PerSecond(n)}, Observe: refusals.Observe}))
		}
		r.handler = admin.MustNew(admin.Config{Parts: r.Parts, Authorize: admin.BasicAuth("ops", "sesame"), Refusals: refusals})
		for range 2 {
			r.Parts.Limiters[0].Allow(t.Context(), "acme")
		}
		r.search("acme", "Refused by default", "No usage recorded: default#2")
	})
}

func TestAKeyNeverSeen(t *testing.T) {
	run(t, file, func(_ *testing.T, r *rig) {
		r.Expect("acme", 200, 200, 429)
		r.search("nobody", "No usage recorded", "!Reset", "!of 2")
		r.search("Acme", "No usage recorded", "Try acme")
		r.expectText(textOf(r.submit(url.Values{"do": {"reset"}, "limiter": {"api"}, "key": {"Acme"}})), "No usage recorded for Acme on api")
	})
}

func TestVerdicts(t *testing.T) {
	for _, test := range []struct {
		name, rule string
		requests   int
		wait       time.Duration
		claims     []string
	}{
		{"both waits", "limit: 5/min", 5, time.Second, []string{"The next request passes in 11s", "full again in 59s"}},
		{"shadow", "limit: 1/hour shadow", 2, 0, []string{"would be refused", "!Refused by"}},
		{"ban", "limit: 1/s ban 1h", 2, time.Minute, []string{"Banned by api", "passes in 59m", "Lift ban"}},
		{"blocked", "limit: blocked", 1, 0, []string{"Refused by api", "Waiting will not help", "!Reset"}},
		{"blocked elsewhere", "limit: blocked, match: {routes: /old/*}", 0, 0, []string{"api blocked On /old/*", "!Refused by", "!Reset"}},
		{"off and on", "limit: 1/s", 2, 2 * time.Second, []string{"Refused off and on by api", "2s ago", "!api passes"}},
		{"queue", "limit: 1/min queue 5", 1, 0, []string{"must queue", "!Refused by"}},
		{"cost", "limit: 10/hour, cost: 4", 7, 0, []string{"Refused by api", "7 of 10 used"}},
		{"shares", "limit: 10/hour}, {name: bulk, shares: api, cost: 5, match: {routes: /bulk}", 7, 0, []string{"Costly requests are refused", "Shared by bulk"}},
		{"room", "limit: 10/hour", 7, 0, []string{"Not refused", "7 of 10 used"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			run(t, "rules: [{name: api, key: header:X-Key, "+test.rule+"}]", func(_ *testing.T, r *rig) {
				r.charge("api", core.Request{Key: "acme"}, test.requests)
				time.Sleep(test.wait)
				r.search("acme", test.claims...)
			})
		})
	}
}

func TestASemaphoreHasNoWaitAndNoReset(t *testing.T) {
	run(t, "rules: {name: api, key: header:X-Key, limit: concurrent 1}", func(t *testing.T, r *rig) {
		permit, err := r.Parts.Rules[0].Limiter("api").Acquire(t.Context(), core.Request{Key: "acme"})
		if err != nil {
			t.Fatal(err)
		}
		defer permit.Release()
		r.search("acme", "Refused by api", "1 request in flight", "!Reset", "!passes in")
	})
}

func TestOneBoxFindsEveryKindOfKey(t *testing.T) {
	run(t, `rules:
  - {name: pair, key: [header:X-Key, ip], limit: 1/hour}
  - {name: address, limit: 2/hour}
  - {name: all, key: everyone, limit: 10/hour}`, func(_ *testing.T, r *rig) {
		r.Expect("acme", 200)
		r.search("acme", "Not fully checked: pair", "Not checked: address", "Reset for everyone", "!Not refused")
		r.search("acme|192.0.2.1", "Refused by pair")
		r.Expect("acme", 429)
		r.search("acme", "Refused by pair", "Counted as acme|192.0.2.1")
		r.Expect("other", 200)
		r.search("192.0.2.1", "Refused by pair and address", "Reset all (2)")
	})
}

func TestAKeyOfAnyBytesSurvivesTheForms(t *testing.T) {
	run(t, file, func(_ *testing.T, r *rig) {
		const key = " a\r\n\xff+%"
		r.charge("api", core.Request{Key: key}, 3)
		field := []string{url.QueryEscape(key)}
		r.expectText(textOf(r.submit(url.Values{"do": {"lookup"}, "search": field})), "Refused by api")
		r.submit(url.Values{"do": {"reset"}, "limiter": {"api"}, "key": field})
		r.search(key, "0 of 2 used", "!Refused by")
	})
}

func TestReloadRepeatsNothing(t *testing.T) {
	run(t, file, func(t *testing.T, r *rig) {
		force := url.Values{"do": {"circuit"}, "transport": {"partners"}, "typed": {" https://ann:secret@PAY.test/v1 "}, "state": {"open"}}
		result := "/admin/" + r.send(http.MethodPost, "/admin/", force.Encode()).Header().Get("Location")
		r.expectText(textOf(r.send(http.MethodGet, result, "")), "Forced https://pay.test open on partners. No call has used", "!secret")
		r.expectText(textOf(r.submit(force)), "already forced open")
		force.Set("state", "auto")
		r.expectText(textOf(r.submit(force)), "Released https://pay.test on partners")

		r.expectText(textOf(r.send(http.MethodGet, result, "")), "!Forced")
		if err := r.Call("https://pay.test/", 1); err != nil {
			t.Error(err)
		}
		for range 128 {
			r.send(http.MethodPost, "/admin/", "do=lookup&q=acme")
		}
		r.expectText(textOf(r.send(http.MethodGet, result, "")), "has expired")
	})
}
