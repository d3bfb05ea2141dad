package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/ops"
	"github.com/sluice/sluice/ops/admin"
	"github.com/sluice/sluice/ops/metrics"
	"github.com/sluice/sluice/ops/rules"
)

const (
	rate, burst = 20, 5 // of the local and of the shared token bucket
	slots       = 2     // of the local and of the shared semaphore
	everyone    = "everyone"
)

// A world is the two replicas, and what they share.
type world struct {
	start     time.Time
	rulesPath string
	upstream  *httptest.Server
	client    *http.Client // to the upstream
	registry  *prometheus.Registry
	replicas  [2]*replica
	closers   []func()

	localRate, localSlots *core.Limiter // one process's, used by both replicas
	churn                 *core.Limiter
	gauges                map[string]*gauge // by route

	database chan struct{} // its two connections
	refusals *admin.Refusals
	admin    http.Handler

	answers, hangUps, panics, reloads, healthChanges, circuitChanges atomic.Int64
	fallbacks, limitedRoutes, pages, checkedWindows, checkedBills    atomic.Int64
}

type replica struct {
	server                  *httptest.Server
	set                     *rules.Set
	shedder                 *core.Shedder
	sharedRate, sharedSlots *core.Limiter
	quota, login, meter     *core.Limiter // shared too
}

// A gauge counts what gets past a route's limit.
type gauge struct{ total, inside, peak atomic.Int64 }

func (g *gauge) enter() {
	g.total.Add(1)
	for inside, peak := g.inside.Add(1), g.peak.Load(); inside > peak && !g.peak.CompareAndSwap(peak, inside); {
		peak = g.peak.Load()
	}
}

var (
	ratePolicy  = core.Policy{core.PerSecond(rate).Burst(burst)}
	slotsPolicy = core.Policy{core.Semaphore(slots).Queue(4)}
)

func newWorld(redisAddr string) (*world, error) {
	dir, err := os.MkdirTemp("", "soak")
	if err != nil {
		return nil, err
	}
	w := &world{
		start: time.Now(), rulesPath: filepath.Join(dir, "rules.yaml"), registry: prometheus.NewRegistry(), gauges: map[string]*gauge{},
		database: make(chan struct{}, 2), refusals: new(admin.Refusals),
		localRate:  core.MustNew(core.Config{Name: "local-rate", Policy: ratePolicy}),
		localSlots: core.MustNew(core.Config{Name: "local-slots", Policy: slotsPolicy}),
		churn: core.MustNew(core.Config{Name: "churn", MaxKeys: 200, Policy: core.Policy{
			core.SlidingWindow(3, time.Hour), core.LeakyBucket(100, time.Second), core.Semaphore(1), core.PerHour(1).Shadow(),
		}}),
	}
	w.upstream = httptest.NewServer(http.HandlerFunc(w.flap))
	w.closers = append(w.closers, func() { os.RemoveAll(dir) }, w.upstream.Close)
	w.client = breaker.MustNewClient(breaker.Config{
		OpenFor: 200 * time.Millisecond, Retries: 1, Backoff: 5 * time.Millisecond, MaxInFlight: 4, Timeout: 100 * time.Millisecond,
		FollowLimits: true, MaxOpenFor: time.Second,
		Limiter:    core.MustNew(core.Config{Name: "outbound", Policy: core.Policy{core.PerSecond(200).Queue(8)}}),
		Charge:     func(*http.Request) core.Request { return core.Request{Cost: 1 + rand.N(3)} },
		FallbackOn: func(resp *http.Response) bool { return resp.StatusCode >= http.StatusInternalServerError },
		Fallback: func(*http.Request, error) (*http.Response, error) {
			w.fallbacks.Add(1)
			return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
		},
		OnStateChange: func(string, breaker.State, breaker.State) { w.circuitChanges.Add(1) },
	})
	for _, route := range routes {
		w.gauges[route] = new(gauge)
	}
	if err := w.writeRules(0); err != nil {
		return w, err
	}
	for i, app := range []func(*replica) http.Handler{w.ginApp, w.echoApp} {
		if w.replicas[i], err = w.newReplica(redisAddr, app); err != nil {
			return w, err
		}
	}
	return w, w.startOps()
}

func (w *world) newReplica(redisAddr string, app func(*replica) http.Handler) (*replica, error) {
	rdb := redis.NewClient(&redis.Options{Addr: redisAddr})
	store := redisstore.New(rdb, redisstore.Options{})
	shared := func(name string, policy core.Policy) *core.Limiter {
		return core.MustNew(core.Config{Name: name, Policy: policy, Store: store, MaxKeys: 200, Observe: func(e core.Event) {
			if w.refusals.Observe(e); e.Kind == core.StoreDown || e.Kind == core.StoreUp {
				w.healthChanges.Add(1)
			}
		}})
	}
	set, err := rules.Load(w.rulesPath, rules.Options{Store: store, MaxKeys: 200, OnReload: func(error) { w.reloads.Add(1) }})
	if err != nil {
		return nil, err
	}
	r := &replica{
		set: set, shedder: core.MustNewShedder(core.ShedderConfig{}),
		sharedRate: shared("shared-rate", ratePolicy), sharedSlots: shared("shared-slots", slotsPolicy),
		quota: shared("quota", ratePolicy), meter: shared("meter", meterPolicy),
		login: shared("login", core.Policy{core.SlidingWindow(3, 2*time.Second).Ban(200*time.Millisecond, 2*time.Second)}),
	}
	r.server = httptest.NewUnstartedServer(app(r))
	r.server.Config.ErrorLog = log.New(io.Discard, "", 0) // the panics are ours
	r.server.Start()
	w.closers = append(w.closers, func() { _, _ = store.Close(), rdb.Close() }, r.server.Close)
	return r, nil
}

func (w *world) close() {
	for _, closer := range slices.Backward(w.closers) {
		closer()
	}
}

// writeRules writes the n-th version of the file, in place. Every fifth is broken.
func (w *world) writeRules(n int) error {
	text := fmt.Sprintf(`rules:
  - {name: slots, match: {routes: /ruled}, key: everyone, limit: concurrent %d queue 3}
  - {name: passing-%d, match: {routes: [/ruled, /churn]}, key: "header:Key", limit: "%d/s, fixed 5/2s shadow"}
`, slots+n%2, n, 1+n%7)
	if n%5 == 4 {
		text += "  - {name: broken}\n"
	}
	return os.WriteFile(w.rulesPath, []byte(text), 0o600)
}

// startOps sets up the metrics and the admin page.
func (w *world) startOps() (err error) {
	parts := ops.Parts{
		Limiters:   []*core.Limiter{w.localRate, w.localSlots, w.churn},
		Transports: map[string]*breaker.Transport{"upstream": breaker.TransportOf(w.client)},
	}
	for _, r := range w.replicas {
		parts.Rules, parts.Shedders = append(parts.Rules, r.set), append(parts.Shedders, r.shedder)
		parts.Limiters = append(parts.Limiters, r.sharedRate, r.sharedSlots, r.quota, r.login)
	}
	w.admin, err = admin.New(admin.Config{Parts: parts, Refusals: w.refusals, Authorize: func(*http.Request) error { return nil }})
	return errors.Join(err, w.registry.Register(metrics.MustNew(parts)))
}
