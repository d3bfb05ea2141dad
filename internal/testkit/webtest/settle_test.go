package webtest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
	"github.com/sluice/sluice/ops/rules"
)

func TestSettleOnEveryWayOut(t *testing.T) {
	const estimate = 5
	each(t, func(t *testing.T, k kit) {
		for _, c := range []struct {
			steps  string
			status int
			final  bool
		}{
			{"", 200, true}, {"200", 200, true}, {"401", 401, true}, {"error", 401, true}, {"200 error", 200, true},
			{"200 gone", 200, true}, {"gone 200", 200, true}, {"200 panic", 200, true}, {"200 gone panic", 200, true},
			{"gone", 499, false}, {"gone error", 499, false}, {"gone panic", 499, false},
			{"401 gone", 401, false}, {"401 panic", 401, false}, {"panic", 500, false},
		} {
			if k.name == "http" && c.steps == "gone error" {
				c.status = 401 // with no error handler, the route itself writes it
			}
			for _, cost := range []int{1, 8} {
				ctx, hangUp := context.WithCancel(t.Context())
				l, statuses := limiter(core.PerHour(10)), []int{}
				app := k.app(func(_ any, w http.ResponseWriter, _ *http.Request) error {
					for step := range strings.FieldsSeq(c.steps) {
						switch step {
						case "gone":
							hangUp()
						case "panic":
							panic(http.ErrAbortHandler)
						case "error":
							return errDenied
						default:
							w.WriteHeader(map[string]int{"200": 200, "401": 401}[step])
							fmt.Fprint(w, "answer")
						}
					}
					return nil
				}, nil, k.New(rule{Limiter: l, Cost: func(any) int { return estimate }, Settle: func(_ any, status int) int {
					statuses = append(statuses, status)
					return cost
				}}))
				func() {
					defer func() {
						if panicked := recover() != nil; panicked != strings.Contains(c.steps, "panic") {
							t.Errorf("%q: panicked is %v", c.steps, panicked)
						}
					}()
					record(app, call{}.request().WithContext(ctx))
				}()
				hangUp()
				synctest.Wait()
				want := cost
				if !c.final {
					want = max(cost, estimate)
				}
				if charged := 10 - remaining(t, l, "192.0.2.1"); charged != want || !slices.Equal(statuses, []int{c.status}) {
					t.Errorf("%q settled at %d: charged %d after statuses %v, want %d after %d", c.steps, cost, charged, statuses, want, c.status)
				}
			}
		}
	})
}

// A countingBody counts the bytes that a proxy has read from its upstream.
type countingBody struct {
	io.ReadCloser
	n *atomic.Int64
}

func (b countingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.n.Add(int64(n))
	return n, err
}

func proxyTo(t *testing.T, upstream http.HandlerFunc) (*httputil.ReverseProxy, handler) {
	t.Helper()
	server := httptest.NewServer(upstream)
	t.Cleanup(server.Close)
	target, _ := url.Parse(server.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return proxy, func(_ any, w http.ResponseWriter, r *http.Request) error {
		proxy.ServeHTTP(w, r)
		return nil
	}
}

func TestAProxiedStreamCostsWhatWasSent(t *testing.T) {
	eachLive(t, func(t *testing.T, k kit) {
		for _, size := range []int{10, 200_000} { // below the estimate, and above it
			var sent atomic.Int64
			proxy, forward := proxyTo(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprintln(w, strings.Repeat("x", size-1))
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			})
			proxy.ModifyResponse = func(r *http.Response) error {
				r.Body = countingBody{r.Body, &sent}
				return nil
			}
			l := limiter(core.FixedWindow(1e6, time.Hour))
			server := httptest.NewServer(k.app(forward, nil, k.New(rule{
				Limiter: l, Key: k.Const("all"), Cost: func(any) int { return 4096 }, Settle: func(any, int) int { return int(sent.Load()) },
			})))
			resp, err := server.Client().Get(server.URL)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := bufio.NewReader(resp.Body).ReadString('\n'); err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
			eventually(t, l, "all", 1e6-size)
			server.Close()
		}
	})
}

// logins sends 40 at once, spread over the replicas, and returns how many got each status.
func logins(password string, replicas ...http.Handler) map[int]int {
	var mu sync.Mutex
	var wg sync.WaitGroup
	statuses := map[int]int{}
	for i := range 40 {
		wg.Go(func() {
			status := with("Password", password).to(replicas[i%len(replicas)]).Code
			mu.Lock()
			defer mu.Unlock()
			statuses[status]++
		})
	}
	wg.Wait()
	return statuses
}

func checkPassword(c any, w http.ResponseWriter, r *http.Request) error {
	if time.Sleep(20 * time.Millisecond); r.Header.Get("Password") != "right" {
		return errDenied
	}
	return ok(c, w, r)
}

func expectLogins(t *testing.T, replicas ...http.Handler) {
	t.Helper()
	if got := logins("right", replicas...); got[200] != 40 {
		t.Errorf("40 valid logins got %v", got)
	}
	if got := logins("wrong", replicas...); got[401] != 5 || got[429] != 35 {
		t.Errorf("40 wrong logins got %v", got)
	}
	if wait := (call{}).to(replicas[0]).Header().Get("Retry-After"); len(wait) != len("900") {
		t.Errorf("Retry-After is %q, want about 900", wait)
	}
}

func TestParallelLogins(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		expectLogins(t, k.app(checkPassword, nil, k.New(rule{Limiter: limiter(core.SlidingWindow(5, 15*time.Minute)), Settle: k.FailuresOnly})))
		expectLogins(t, k.app(checkPassword, nil, k.file(t, "rules: {name: login, limit: sliding 5/15m, count: failures}")))
	})
}

func TestParallelLoginsAcrossReplicas(t *testing.T) {
	server := redistest.Must(t, redistest.Start)
	var replicas []http.Handler
	for _, k := range kits {
		client := redis.NewClient(&redis.Options{Addr: server.Addr})
		defer client.Close()
		store := redisstore.New(client, redisstore.Options{Timeout: 10 * time.Second})
		defer store.Close()
		l := core.MustNew(core.Config{Name: "login", Store: store, Policy: core.Policy{core.SlidingWindow(5, 15*time.Minute)}})
		replicas = append(replicas, k.app(checkPassword, nil, k.New(rule{Limiter: l, Settle: k.FailuresOnly})))
	}
	expectLogins(t, replicas...)
}

func TestFailuresOnlyWithACost(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		inGo := k.New(rule{Limiter: limiter(core.PerHour(12)), Cost: func(any) int { return 10 }, Settle: k.FailuresOnly})
		expect(t, k.app(checkPassword, nil, inGo), call{}, 401, 401, 401, 429)
		inFile := k.file(t, "rules: {name: login, limit: 12/hour, cost: 10, count: failures}")
		expect(t, k.app(checkPassword, nil, inFile), call{}, 401, 429)
	})
}

func TestAQueueFromUpdateComesLast(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		inGo := limiter(core.PerSecond(1))
		set := loadRules(t, filepath.Join(t.TempDir(), "limits.yaml"), "rules: [{name: first, limit: 1/s}, {name: second, limit: 1/hour}]")
		for first, app := range map[*core.Limiter]http.Handler{
			inGo:                 k.serve(rule{Limiter: inGo}, rule{Limiter: limiter(core.PerHour(1))}),
			set.Limiter("first"): k.app(ok, nil, k.from(set)),
		} {
			expect(t, app, call{}, 200)
			if err := first.Update(core.Policy{core.PerSecond(1).Queue(5)}, nil); err != nil {
				t.Fatal(err)
			}
			start := time.Now()
			if expect(t, app, call{}, 429); time.Since(start) > 0 {
				t.Errorf("waited %v to be refused", time.Since(start))
			}
		}
	})
}

func TestReloadDoesNotWaitForRedis(t *testing.T) {
	server := redistest.Must(t, redistest.Start)
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	store := redisstore.New(client, redisstore.Options{Timeout: 10 * time.Second})
	defer store.Close()
	path, k := filepath.Join(t.TempDir(), "limits.yaml"), kits[0]
	const file = "rules: [{name: a, limit: 9/s, match: {routes: /u/*}}, {name: b, limit: %s, match: {routes: /u/*}}]"
	loadRules(t, path, fmt.Sprintf(file, "9/s"))
	set, err := rules.Load(path, rules.Options{Store: store, OnReload: func(error) {}})
	if err != nil {
		t.Fatal(err)
	}
	app := k.app(ok, nil, k.from(set))
	expect(t, app, call{path: "u/1"}, 200)

	// Redis holds back scripts until it is told otherwise, so nothing here depends on timing.
	if err := client.Do(t.Context(), "CLIENT", "PAUSE", 10_000, "WRITE").Err(); err != nil {
		t.Fatal(err)
	}
	slow := make(chan int, 1)
	go func() { slow <- call{path: "u/1"}.to(app).Code }()
	for deadline := time.Now().Add(5 * time.Second); strings.Contains(client.Info(t.Context(), "clients").Val(), "blocked_clients:0"); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the request never reached Redis")
		}
	}
	loadRules(t, path, fmt.Sprintf(file, "blocked"))
	start := time.Now()
	if err := set.Reload(); err != nil {
		t.Fatal(err)
	}
	if expect(t, app, call{}, 200); time.Since(start) > 2*time.Second {
		t.Errorf("a reload and a request took %v", time.Since(start))
	}
	client.Do(t.Context(), "CLIENT", "UNPAUSE")
	if status := <-slow; status != 200 {
		t.Errorf("the slow request got %d, want the old file's 200", status)
	}
	expect(t, app, call{path: "u/1"}, 429)
}
