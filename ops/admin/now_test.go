package admin_test

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ops"
	"github.com/sluice/sluice/ops/admin"
)

// hammer makes 30 requests a second.
func (r *rig) hammer(limiter, key string, seconds int) {
	for range seconds {
		time.Sleep(time.Second / 2)
		r.charge(limiter, core.Request{Key: key}, 30)
		time.Sleep(time.Second / 2)
	}
}

func TestThePresentIsToldFromThePast(t *testing.T) {
	run(t, file, func(t *testing.T, r *rig) {
		r.hammer("api", "acme", 60)
		r.page("1 limit is refusing", "api is refusing 30 of 30 requests a second", "acme refused now", "!All is well")

		time.Sleep(3 * time.Minute)
		r.page("All is well", "last refused 3m ago", "peak 30/s", "!refused now")
		const fourMinutesAgo = `class="refused" d="M360 100V`
		if page := r.send(http.MethodGet, "/", "").Body.String(); !strings.Contains(page, fourMinutesAgo) {
			t.Errorf("the chart does not start where the refusals did:\n%s", page)
		}

		time.Sleep(8 * time.Minute)
		r.page("!last refused", "!peak 30/s")
	})
}

func TestANewRuleHasARateAtOnceAndAGoneOneIsDropped(t *testing.T) {
	run(t, file, func(t *testing.T, r *rig) {
		r.Expect("acme", 200, 200, 429)
		if err := r.Reload("rules: {name: off, limit: blocked}"); err != nil {
			t.Fatal(err)
		}
		r.page("All is well", "off is set to refuse", "!acme")
		r.hammer("off", "globex", 2)
		r.page("off is refusing 30 of 30")
	})
}

func TestOldOffendersDoNotHideALiveOne(t *testing.T) {
	for _, offenders := range []int{10, 128} {
		run(t, file, func(_ *testing.T, r *rig) {
			for i := range offenders {
				r.charge("api", core.Request{Key: fmt.Sprint("old-", i)}, 100+i)
			}
			time.Sleep(15 * time.Second)
			r.Expect("live", 200, 200, 429)
			r.status("refusals/0/key=live", "refusals/0/now=true", fmt.Sprint("refusals/1/key=old-", offenders-1), "refusals/1/now=false")
		})
	}
}

func TestABanIsListedUntilItEnds(t *testing.T) {
	run(t, "rules: {name: login, key: header:X-Key, limit: 1/min ban 24h}", func(t *testing.T, r *rig) {
		r.Expect("ann", 200, 429)
		time.Sleep(2 * time.Hour)
		r.page("ann was banned by login until 2 Jan 2000 00:00:00 UTC")
		r.post("reset", `{"limiter": "login", "key": "ann"}`, "cleared=true", "limits/0/banned_for_seconds=0")
		r.page("!banned")

		r.Expect("bob", 200, 429)
		if err := r.Parts.Rules[0].Limiter("login").Reset(t.Context(), core.Request{Key: "bob"}); err != nil {
			t.Fatal(err)
		}
		r.search("bob", "Not refused")
		r.page("!banned")
	})
}

func TestCallersWhoGiveUpAreAnOverload(t *testing.T) {
	run(t, file, func(t *testing.T, r *rig) {
		shedder := r.Parts.Shedders[0]
		permit, err := shedder.Acquire(t.Context(), core.PriorityNormal)
		if err != nil {
			t.Fatal(err)
		}
		defer permit.Release()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go shedder.Acquire(ctx, core.PriorityNormal) //nolint:errcheck // it gives up
		time.Sleep(time.Second / 2)
		r.page("Load is being held back", "1 in the queue, and is refusing nobody")
		time.Sleep(time.Second)
		r.page("Load is being shed", "0.7 gave up waiting")
	})
}

func TestARulesScopeIsShownWithoutItsSecrets(t *testing.T) {
	run(t, `rules:
  name: api
  limit: 1/s
  match: {methods: POST, routes: ["/users/:id", /files/*]}
  except: [{headers: {X-Token: hunter2}}, {addresses: 192.0.2.0/24}]`, func(_ *testing.T, r *rig) {
		r.page("POST /users/{}, /files/*, except with certain values of X-Token; from 192.0.2.0/24", "!hunter2")
	})
}

func TestTheSummaryStaysShort(t *testing.T) {
	run(t, file, func(_ *testing.T, r *rig) {
		for i := range 150 {
			_ = r.Call(fmt.Sprintf("https://%d.test/fail", i), 2)
		}
		r.page("150 circuits are open", "and 147 more", "50 more are in api/status")
	})
}

func TestOfVeryManyLimitersThoseThatMatterAreShown(t *testing.T) {
	many := "rules:\n"
	for i := range 300 {
		many += fmt.Sprintf("  - {name: idle-%d, limit: 1/h, match: {routes: /other}}\n", i)
	}
	run(t, many+"  - {name: zz-busy, limit: 77/h}\n  - {name: zz-refusing, limit: 1/2h}", func(_ *testing.T, r *rig) {
		r.Expect("", 200, 429)
		r.page("77/h", "1/2h", "idle-0", "202 more are in api/status")
	})
}

func TestADroppedHandlerHoldsNothing(t *testing.T) {
	limiter := core.MustNew(core.Config{Policy: core.Policy{core.PerHour(1)}})
	admin.MustNew(admin.Config{Parts: ops.Parts{Limiters: []*core.Limiter{limiter}}, Authorize: admin.BasicAuth("ops", "sesame")})
	held := weak.Make(limiter)
	if runtime.GC(); held.Value() != nil {
		t.Error("the timer keeps the limiter alive")
	}
}
