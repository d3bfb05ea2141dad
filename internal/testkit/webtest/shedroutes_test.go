package webtest

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/core"
)

// refusedWork returns a rule whose Shedder refuses everything, and the list of what it has refused.
func refusedWork(t *testing.T) (*shedRule, *[]string) {
	var refused []string
	shedder := core.MustNewShedder(core.ShedderConfig{Max: 1, Observe: func(e core.Event) { refused = append(refused, e.Route+" by "+e.Key) }})
	permit, _ := shedder.Acquire(t.Context(), core.PriorityNormal)
	t.Cleanup(permit.Release)
	return &shedRule{Shedder: shedder}, &refused
}

func TestShedNamesWorkByMethodPatternAndAddress(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		rule, refused := refusedWork(t)
		app := k.app(ok, nil, k.shed(rule))
		send := func(method, path, peer string) {
			r := call{path: path}.request()
			r.Method, r.RemoteAddr = method, peer
			record(app, r)
		}
		send(http.MethodGet, "u/1", "192.0.2.1:1000")
		send(http.MethodPost, "u/2", "[2001:db8:1:2::3]:1000")
		send(http.MethodGet, "invented", "192.0.2.1:2000")
		send("INVENTED", "invented", "192.0.2.1:3000")
		pattern := map[bool]string{true: "/u/{id}", false: "/u/:id"}[k.name == "http"]
		want := []string{
			"GET " + pattern + " by 192.0.2.1", "POST " + pattern + " by 2001:db8:1:2::/64",
			"GET (no route) by 192.0.2.1", "OTHER (no route) by 192.0.2.1",
		}
		if !slices.Equal(*refused, want) {
			t.Errorf("refused %q, want %q", *refused, want)
		}
	})
}

func TestShedRuleNamesItsOwnRouteAndKey(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		rule, refused := refusedWork(t)
		rule.Route, rule.Key = k.Const("all"), k.Header("Tenant")
		app := k.app(ok, nil, k.shed(rule))
		for _, c := range []call{with("Tenant", "ann"), {}} {
			r := c.request()
			r.RemoteAddr = "192.0.2.1:1000"
			record(app, r)
		}
		if want := []string{"all by ann", "all by 192.0.2.1"}; !slices.Equal(*refused, want) {
			t.Errorf("refused %q, want %q", *refused, want)
		}
	})
}

// A login that takes 200 ms to turn down a password is slow, but it has not failed.
func TestSlowErrorsOfTheClientAreNoSignOfOverload(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app, shedder := k.shedding(core.ShedderConfig{}, func(any, http.ResponseWriter, *http.Request) error {
			time.Sleep(200 * time.Millisecond)
			return errDenied
		})
		var clients sync.WaitGroup
		clients.Go(func() { offer(app, 100, 5*time.Second, call{}.request) })
		time.Sleep(4 * time.Second)
		if got := shedder.Stats().Limited(); got != nil {
			t.Errorf("the limited routes are %+v", got)
		}
		clients.Wait()
	})
}

func TestInvalidRequestsDoNotHideAnOverload(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		var queryTime atomic.Int64
		queryTime.Store(int64(20 * time.Millisecond))
		query := pooled(&queryTime)
		app, _ := k.shedding(core.ShedderConfig{}, func(c any, w http.ResponseWriter, r *http.Request) error {
			if r.Header.Get("Token") == "expired" {
				return errDenied
			}
			return query(c, w, r)
		})
		var invalid sync.WaitGroup
		invalid.Go(func() { offer(app, 200, 22*time.Second, with("Token", "expired").request) })
		offer(app, 200, 2*time.Second, call{}.request)
		queryTime.Store(int64(100 * time.Millisecond))
		if got := offer(app, 200, 20*time.Second, call{}.request); got < 1700 {
			t.Errorf("%d were answered in time, of 2,000 possible", got)
		}
		invalid.Wait()
	})
}
