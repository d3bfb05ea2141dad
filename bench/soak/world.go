package main

import (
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

	"github.com/gin-gonic/gin"
	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/echolimit"
	"github.com/sluice/sluice/ginlimit"
	"github.com/sluice/sluice/ops"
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

	answers, hangUps, panics, reloads, healthChanges, circuitChanges, checkedWindows atomic.Int64
}

type replica struct {
	server                  *httptest.Server
	set                     *rules.Set
	shedder                 *core.Shedder
	sharedRate, sharedSlots *core.Limiter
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
	return w, w.registerMetrics()
}

func (w *world) newReplica(redisAddr string, app func(*replica) http.Handler) (*replica, error) {
	rdb := redis.NewClient(&redis.Options{Addr: redisAddr})
	store := redisstore.New(rdb, redisstore.Options{})
	shared := func(name string, policy core.Policy) *core.Limiter {
		return core.MustNew(core.Config{Name: name, Policy: policy, Store: store, Observe: func(e core.Event) {
			if e.Kind == core.StoreDown || e.Kind == core.StoreUp {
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

var routes = []string{"/local-rate", "/local-slots", "/shared-rate", "/shared-slots", "/churn", "/ruled", "/upstream"}

// limiterFor returns a route's limiter, and whether all requests share one key.
func (w *world) limiterFor(r *replica, route string) (l *core.Limiter, oneKey bool) {
	if l := map[string]*core.Limiter{
		"/local-rate": w.localRate, "/local-slots": w.localSlots, "/shared-rate": r.sharedRate, "/shared-slots": r.sharedSlots,
	}[route]; l != nil {
		return l, true
	}
	return w.churn, false
}

func (w *world) ginApp(r *replica) http.Handler {
	gin.SetMode(gin.ReleaseMode)
	app := gin.New()
	app.Use(ginlimit.ShedWith(ginlimit.ShedRule{Shedder: r.shedder}), ginlimit.From(r.set))
	for _, route := range routes {
		rule, oneKey := ginlimit.Rule{Key: ginlimit.Header("Key"), Settle: ginlimit.FailuresOnly}, false
		if rule.Limiter, oneKey = w.limiterFor(r, route); oneKey {
			rule.Key, rule.Settle = ginlimit.Const(everyone), nil
		}
		app.GET(route, ginlimit.New(rule), gin.WrapF(w.handle))
	}
	return app
}

func (w *world) echoApp(r *replica) http.Handler {
	app := echo.New()
	app.Use(echolimit.ShedWith(echolimit.ShedRule{Shedder: r.shedder}), echolimit.From(r.set))
	for _, route := range routes {
		rule, oneKey := echolimit.Rule{Key: echolimit.Header("Key"), Settle: echolimit.FailuresOnly}, false
		if rule.Limiter, oneKey = w.limiterFor(r, route); oneKey {
			rule.Key, rule.Settle = echolimit.Const(everyone), nil
		}
		app.GET(route, echo.WrapHandler(http.HandlerFunc(w.handle)), echolimit.New(rule))
	}
	return app
}

func (w *world) handle(rw http.ResponseWriter, req *http.Request) {
	g := w.gauges[req.URL.Path]
	g.enter()
	defer g.inside.Add(-1)
	time.Sleep(rand.N(10 * time.Millisecond))
	switch {
	case rand.N(50) == 0:
		w.panics.Add(1)
		panic("on purpose")
	case req.URL.Path == "/upstream" && get(req.Context(), w.client, w.upstream.URL, "") != nil, rand.N(2) == 0:
		rw.WriteHeader(http.StatusBadGateway)
	}
}

// flap is the upstream: in turn it is healthy, fails, and hangs.
func (w *world) flap(rw http.ResponseWriter, req *http.Request) {
	switch time.Since(w.start) / time.Second % 4 {
	case 2:
		http.Error(rw, "down", http.StatusInternalServerError)
	case 3:
		<-req.Context().Done()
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

func (w *world) registerMetrics() error {
	parts := ops.Parts{
		Limiters:   []*core.Limiter{w.localRate, w.localSlots, w.churn},
		Transports: map[string]*breaker.Transport{"upstream": breaker.TransportOf(w.client)},
	}
	for _, r := range w.replicas {
		parts.Rules, parts.Shedders = append(parts.Rules, r.set), append(parts.Shedders, r.shedder)
		parts.Limiters = append(parts.Limiters, r.sharedRate, r.sharedSlots)
	}
	return w.registry.Register(metrics.MustNew(parts))
}
