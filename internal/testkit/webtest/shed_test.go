package webtest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/core"
)

// working is a handler that takes so long.
func working(d time.Duration) handler {
	return func(c any, w http.ResponseWriter, r *http.Request) error {
		time.Sleep(d)
		return ok(c, w, r)
	}
}

// fullShedder has no slot to give for the rest of the test.
func fullShedder(t *testing.T) *core.Shedder {
	shedder := core.MustNewShedder(core.ShedderConfig{Max: 1})
	permit, _ := shedder.Acquire(context.Background(), core.PriorityNormal)
	t.Cleanup(permit.Release)
	return shedder
}

// offer makes so many requests a second for so long, from clients that wait a second, and returns
// how many were answered in time.
func offer(app http.Handler, perSecond int, length time.Duration, request func() *http.Request) int {
	var good atomic.Int64
	var clients sync.WaitGroup
	for range perSecond * int(length/time.Second) {
		clients.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			if record(app, request().WithContext(ctx)).Code == http.StatusOK && ctx.Err() == nil {
				good.Add(1)
			}
		})
		time.Sleep(time.Second / time.Duration(perSecond))
	}
	clients.Wait()
	return int(good.Load())
}

// pooled is a handler that needs one of ten workers, for the time in queryTime.
func pooled(queryTime *atomic.Int64) handler {
	pool := make(chan struct{}, 10)
	return func(c any, w http.ResponseWriter, r *http.Request) error {
		pool <- struct{}{}
		defer func() { <-pool }()
		return working(time.Duration(queryTime.Load()))(c, w, r)
	}
}

func TestShedSurvivesASlowDatabaseWhateverTheRequestsClaimToBe(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		var queryTime atomic.Int64
		app := k.app(pooled(&queryTime), nil, k.shed(nil))
		request := with("Upgrade", "websocket", "Connection", "Upgrade", "Accept", "text/event-stream").request
		for _, phase := range []struct {
			query, length time.Duration
			least         int
		}{
			{40 * time.Millisecond, 2 * time.Second, 300},
			{200 * time.Millisecond, 20 * time.Second, 850}, // of 1,000 possible
			{40 * time.Millisecond, 4 * time.Second, 540},
		} {
			queryTime.Store(int64(phase.query))
			if got := offer(app, 150, phase.length, request); got < phase.least {
				t.Errorf("at %v a query, %d were answered in time, want %d", phase.query, got, phase.least)
			}
		}
	})
}

func TestShedRefusal(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		w := call{}.to(k.app(ok, nil, k.shed(&shedRule{Shedder: fullShedder(t)})))
		expectHeaders(t, w, "Retry-After", "1", "Content-Type", "application/problem+json", "RateLimit", "")
		if w.Code != http.StatusServiceUnavailable || !strings.Contains(w.Body.String(), "#temporary-reduced-capacity") {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}

func TestShedOnRefusedAndSkip(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.app(ok, nil, k.shed(&shedRule{
			Shedder: fullShedder(t),
			Skip:    k.When(k.Route, "/v1/items"),
			OnRefused: func(w http.ResponseWriter, err error) {
				w.WriteHeader(http.StatusTeapot)
				fmt.Fprint(w, errors.Is(err, core.ErrOverloaded))
			},
		}))
		expect(t, app, call{path: "v1/items"}, http.StatusOK)
		w := call{}.to(app)
		expectHeaders(t, w, "Retry-After", "1")
		if w.Code != http.StatusTeapot || w.Body.String() != "true" {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}

func TestShedGivesTheNextSlotToTheHigherPriority(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.app(working(400*time.Millisecond), nil, k.shed(&shedRule{
			Shedder: core.MustNewShedder(core.ShedderConfig{Max: 1, MaxWait: 500 * time.Millisecond}),
			Priority: func(c any) core.Priority {
				return map[string]core.Priority{"/v1/items": core.PriorityHigh}[k.Route(c)]
			},
		}))
		var clients sync.WaitGroup
		for _, c := range []struct {
			path string
			want int
		}{{"", http.StatusOK}, {"v1/items", http.StatusOK}, {"", http.StatusServiceUnavailable}} {
			clients.Go(func() {
				if got := (call{path: c.path}).to(app).Code; got != c.want {
					t.Errorf("/%s got %d, want %d", c.path, got, c.want)
				}
			})
			synctest.Wait()
		}
		clients.Wait()
	})
}

func TestShedFreesTheSlotOnEveryWayOut(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		for _, h := range []handler{
			ok,
			func(any, http.ResponseWriter, *http.Request) error { return errDenied },
			func(any, http.ResponseWriter, *http.Request) error { panic("boom") },
		} {
			app, shedder := k.shedding(core.ShedderConfig{}, h)
			func() {
				defer func() { _ = recover() }()
				call{}.to(app)
			}()
			if got := shedder.Stats(); got.Admitted != 1 || got.InFlight != 0 {
				t.Errorf("stats are %+v", got)
			}
		}
	})
}

func TestShedIsNotMisledByALimiterBehindIt(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		shedder := core.MustNewShedder(core.ShedderConfig{})
		blocked := k.New(rule{Limiter: limiter(core.Blocked()), Skip: k.Unless(k.Header("Flood"))})
		app := k.app(working(200*time.Millisecond), nil, k.shed(&shedRule{Shedder: shedder}), blocked)
		offer(app, 500, 2*time.Second, with("Flood", "yes").request)
		if got := offer(app, 300, 2*time.Second, call{}.request); got != 600 || shedder.Stats().Limit != 0 {
			t.Errorf("%d of 600 were answered; stats are %+v", got, shedder.Stats())
		}
	})
}
