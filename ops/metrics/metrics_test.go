package metrics_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
	"github.com/sluice/sluice/ops"
	"github.com/sluice/sluice/ops/internal/opstest"
	"github.com/sluice/sluice/ops/metrics"
	"github.com/sluice/sluice/ops/rules"
)

const file = "rules: {name: api, key: header:X-Key, limit: [2/hour, 1/min shadow]}"

// scraper registers a collector, and returns a function that lints and scrapes it.
func scraper(t *testing.T, parts ops.Parts, circuits ...string) func() string {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(metrics.MustNew(parts, circuits...))
	return func() string {
		t.Helper()
		if problems, err := testutil.GatherAndLint(registry); err != nil || len(problems) > 0 {
			t.Fatal(err, problems)
		}
		w := httptest.NewRecorder()
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		return w.Body.String()
	}
}

func expect(t *testing.T, scraped string, samples ...string) {
	t.Helper()
	for _, sample := range samples {
		if !strings.Contains(scraped, "\nsluice_"+sample+"\n") {
			t.Fatalf("no %s in:\n%s", sample, scraped)
		}
	}
}

func TestALimiterWhoseStoreIsDown(t *testing.T) {
	server := redistest.Must(t, redistest.StartMini)
	server.Close()
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	store := redisstore.New(client, redisstore.Options{Logger: slog.New(slog.DiscardHandler)})
	defer store.Close()
	limiter := core.MustNew(core.Config{Name: "api", Policy: core.Policy{core.PerHour(1)}, Store: store})
	limiter.Allow(t.Context(), "a")
	limiter.Allow(t.Context(), "a")
	if err := redistest.Await("the outage", func() bool { return limiter.Stats().StoreDown }); err != nil {
		t.Fatal(err)
	}
	expect(t, scraper(t, ops.Parts{Limiters: []*core.Limiter{limiter}})(),
		`limiter_store_up{limiter="api"} 0`, `limiter_local_decisions_total{limiter="api"} 2`, `limiter_processes{limiter="api"} 1`)
}

func TestLimiters(t *testing.T) {
	s := opstest.New(t, file, rules.Options{MaxKeys: 4})
	scrape := scraper(t, s.Parts)
	s.Expect("a", 200, 200, 429, 429, 429)
	expect(t, scrape(),
		`limiter_decisions_total{limiter="api",outcome="admitted"} 2`,
		`limiter_decisions_total{limiter="api",outcome="refused"} 3`,
		`limiter_decisions_total{limiter="api",outcome="shadow-refused"} 1`,
		`limiter_keys{limiter="api"} 1`,
		`limiter_evictions_total{limiter="api"} 0`)
	for i := range 20 {
		s.Expect(fmt.Sprint(i), 200)
	}
	stats := s.Parts.Rules[0].Limiter("api").Stats()
	if expect(t, scrape(), fmt.Sprint(`limiter_evictions_total{limiter="api"} `, stats.Evicted)); stats.Evicted == 0 {
		t.Error("nothing was evicted")
	}
}

func TestFollowsReloads(t *testing.T) {
	s := opstest.New(t, file, rules.Options{})
	scrape := scraper(t, s.Parts)
	s.Expect("a", 200)
	if err := s.Reload("rules: [{name: api, limit: unlimited}, {name: off, limit: blocked}]"); err != nil {
		t.Fatal(err)
	}
	s.Expect("a", 429)
	expect(t, scrape(),
		`limiter_decisions_total{limiter="api",outcome="admitted"} 2`,
		`limiter_decisions_total{limiter="off",outcome="refused"} 1`,
		`rules_last_reload_successful{file="limits.yaml"} 1`)

	if s.Reload(file) != nil || s.Reload("rules:") == nil {
		t.Fatal("want one reload to succeed and one to fail")
	}
	if strings.Contains(scrape(), `"off"`) {
		t.Error("a rule that is gone is still reported")
	}
	expect(t, scrape(),
		`rules_reloads_total{file="limits.yaml",outcome="success"} 2`,
		`rules_reloads_total{file="limits.yaml",outcome="failure"} 1`,
		`rules_last_reload_successful{file="limits.yaml"} 0`)
}

func TestShedder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := opstest.New(t, file, rules.Options{})
		scrape, shedder := scraper(t, s.Parts), s.Parts.Shedders[0]
		permit, _ := shedder.Acquire(t.Context(), core.PriorityNormal)
		defer permit.Release()
		refused := make(chan error)
		go func() {
			_, err := shedder.Acquire(t.Context(), core.PriorityNormal)
			refused <- err
		}()
		synctest.Wait()
		expect(t, scrape(), `shedder_limit{shedder="front"} 1`, `shedder_in_flight{shedder="front"} 1`, `shedder_queued{shedder="front"} 1`)
		if err := <-refused; !errors.Is(err, core.ErrOverloaded) {
			t.Fatal(err)
		}
		expect(t, scrape(), `shedder_decisions_total{outcome="refused",shedder="front"} 1`, `shedder_queued{shedder="front"} 0`)
	})
}

func TestALimitedRouteHasItsOwnSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := opstest.New(t, file, rules.Options{})
		shedder := core.MustNewShedder(core.ShedderConfig{Name: "back"})
		s.Parts.Shedders = []*core.Shedder{shedder}
		scrape := scraper(t, s.Parts)
		for _, took := range []time.Duration{time.Millisecond, time.Second} {
			permit, _ := shedder.AcquireFor(t.Context(), core.Work{Route: "GET /\xff"})
			time.Sleep(took)
			permit.Release()
			time.Sleep(time.Second)
		}
		expect(t, scrape(), `shedder_route_limit{route="GET /?",shedder="back"} 15`, `shedder_route_refusals_total{route="GET /?",shedder="back"} 0`)
	})
}

func TestCircuits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := opstest.New(t, file, rules.Options{})
		scrape := scraper(t, s.Parts, "https://pay.test", "https://pay.test")
		_ = s.Call("https://pay.test/fail", 5)
		if err := s.Call("https://mail.test/", 4); err != nil {
			t.Fatal(err)
		}
		if err := s.Parts.Transports["partners"].ForceClosed("https://mail.test"); err != nil {
			t.Fatal(err)
		}
		expect(t, scrape(),
			`transport_circuits{state="open",transport="partners"} 1`,
			`transport_circuits{state="closed",transport="partners"} 1`,
			`transport_forced_circuits{transport="partners"} 1`,
			`transport_calls_total{outcome="success",transport="partners"} 4`,
			`transport_calls_total{outcome="failure",transport="partners"} 2`,
			`circuit_state{circuit="https://pay.test",state="open",transport="partners"} 1`,
			`circuit_state{circuit="https://pay.test",state="closed",transport="partners"} 0`,
			`circuit_calls_total{circuit="https://pay.test",outcome="refused",transport="partners"} 3`)
	})
}

func TestRequestsAddNoSeries(t *testing.T) {
	s := opstest.New(t, file, rules.Options{})
	scrape := scraper(t, s.Parts)
	before := strings.Count(scrape(), "\n")
	for i := range 50 {
		s.Expect(fmt.Sprint("secret-", i), 200, 200, 429)
		_ = s.Call(fmt.Sprintf("https://secret-%d.test/fail", i), 3)
	}
	if after := scrape(); strings.Count(after, "\n") != before || strings.Contains(after, "secret") {
		t.Errorf("%d lines before, and now:\n%s", before, after)
	}
}

func TestPartsOfOneNameAreKeptApart(t *testing.T) {
	s := opstest.New(t, file, rules.Options{})
	inGo := core.MustNew(core.Config{Name: "api", Policy: core.Policy{core.Blocked()}})
	s.Parts.Limiters = []*core.Limiter{inGo, inGo}
	s.Expect("a", 200)
	expect(t, scraper(t, s.Parts)(),
		`limiter_decisions_total{limiter="api",outcome="admitted"} 0`,
		`limiter_decisions_total{limiter="api#2",outcome="admitted"} 1`)
}

func TestBadPartsAreNamed(t *testing.T) {
	for want, parts := range map[string]ops.Parts{
		"Parts.Limiters has a nil":         {Limiters: []*core.Limiter{nil}},
		"Parts.Transports has a nil":       {Transports: map[string]*breaker.Transport{"a": nil}},
		`Parts.Transports has the name ""`: {Transports: map[string]*breaker.Transport{"": {}}},
	} {
		if _, err := metrics.New(parts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTheDocsNameEveryMetricAndNoOther(t *testing.T) {
	docs, err := os.ReadFile("../../docs/operations.md")
	if err != nil {
		t.Fatal(err)
	}
	descs := make(chan *prometheus.Desc, 100)
	metrics.MustNew(ops.Parts{}).Describe(descs)
	close(descs)
	name, exists := regexp.MustCompile(`sluice_\w+`), map[string]bool{}
	for desc := range descs {
		metric := name.FindString(desc.String())
		if exists[metric] = true; !strings.Contains(string(docs), "`"+metric+"`") {
			t.Errorf("%s is not documented", metric)
		}
	}
	for _, metric := range name.FindAllString(string(docs), -1) {
		if !exists[metric] {
			t.Errorf("%s is documented and does not exist", metric)
		}
	}
}
