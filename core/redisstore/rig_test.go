package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

const key = "alice"

// patient options keep a loaded machine from looking like a failing Redis.
var patient = redisstore.Options{Timeout: 20 * time.Second}

// A tester is a testing.T or a rapid.T.
type tester interface {
	Helper()
	Cleanup(func())
	Context() context.Context
	Fatalf(string, ...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func eventually(t tester, what string, done func() bool) {
	t.Helper()
	must(t, redistest.Await(what, done))
}

func dial(addr string) *redis.Client { return redis.NewClient(&redis.Options{Addr: addr}) }

func proxyTo(t *testing.T, server *redistest.Server) *redistest.Proxy {
	return redistest.Must(t, func() (*redistest.Proxy, error) { return redistest.StartProxy(server.Addr) })
}

// A replica stands for one process: a client, a store and a limiter, with what they reported.
type replica struct {
	*core.Limiter
	t      *testing.T
	client redis.UniversalClient
	store  *redisstore.Store
	log    logLines

	mu      sync.Mutex
	health  []core.EventKind
	notices []core.Event // warnings and bans
}

// A logLines is what a store has logged.
type logLines struct {
	mu    sync.Mutex
	lines []string
}

func (l *logLines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, string(line))
	return len(line), nil
}

func (l *logLines) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}

func join(t *testing.T, client redis.UniversalClient, opts redisstore.Options, policy ...core.Limit) *replica {
	return joinWith(t, client, opts, core.Config{Policy: policy})
}

func joinWith(t *testing.T, client redis.UniversalClient, opts redisstore.Options, cfg core.Config) *replica {
	r := &replica{t: t, client: client}
	opts.Logger = slog.New(slog.NewTextHandler(&r.log, nil))
	r.store = redisstore.New(client, opts)
	t.Cleanup(func() {
		r.store.Close()
		client.Close()
	})
	cfg.Name, cfg.Store, cfg.Observe = "api", r.store, r.observe
	r.Limiter = core.MustNew(cfg)
	return r
}

func (r *replica) observe(e core.Event) {
	if e.Kind == core.Warning || e.Kind == core.Banned {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.notices = append(r.notices, e)
	}
	if e.Kind == core.StoreDown || e.Kind == core.StoreUp {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.health = append(r.health, e.Kind)
	}
}

func (r *replica) events() []core.EventKind {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.health)
}

// reported waits for these events, and checks that there is a log line for each and nothing more.
func (r *replica) reported(want ...core.EventKind) {
	r.t.Helper()
	eventually(r.t, "the events", func() bool { return len(r.events()) >= len(want) })
	if got := r.events(); !slices.Equal(got, want) || len(r.log.all()) != len(want) {
		r.t.Fatalf("events %v and the log %q, want %v", got, r.log.all(), want)
	}
}

// noticesOutage makes calls for another key until the store is seen to be down.
func (r *replica) noticesOutage() {
	r.t.Helper()
	eventually(r.t, "the outage to be noticed", func() bool {
		r.Allow(r.t.Context(), time.Now().String())
		return r.Stats().StoreDown
	})
}

// knowsOfTheOther waits until the replica has counted itself and one more process.
func (r *replica) knowsOfTheOther() {
	r.t.Helper()
	eventually(r.t, "the processes to be counted", func() bool { return r.Stats().Processes == 2 })
}

// burst makes the calls at once and returns how many are admitted.
func (r *replica) burst(key string, calls int) int {
	var admitted atomic.Int32
	var wg sync.WaitGroup
	for range calls {
		wg.Go(func() {
			if r.Allow(r.t.Context(), key) {
				admitted.Add(1)
			}
		})
	}
	wg.Wait()
	return int(admitted.Load())
}

func (r *replica) acquire(key string) *core.Permit {
	r.t.Helper()
	permit, err := r.Acquire(r.t.Context(), core.Request{Key: key})
	must(r.t, err)
	return &permit
}

func (r *replica) try(key string) error {
	permit, err := r.Acquire(r.t.Context(), core.Request{Key: key})
	permit.Release()
	return err
}

func (r *replica) refuses() {
	r.t.Helper()
	if err := r.try(key); !errors.Is(err, core.ErrLimited) {
		r.t.Fatalf("got %v, want a refusal", err)
	}
}

// remaining is that of the policy's first limit.
func (r *replica) remaining(key string) int {
	r.t.Helper()
	usages, err := r.Peek(r.t.Context(), core.Request{Key: key})
	must(r.t, err)
	return usages[0].Remaining
}

func (r *replica) comesTo(key string, remaining int) {
	r.t.Helper()
	eventually(r.t, "the right number to remain", func() bool { return r.remaining(key) == remaining })
}

// countScripts returns a count of the client's calls of the script for users' keys.
func countScripts(client *redis.Client) *atomic.Int64 {
	count := new(atomic.Int64)
	client.AddHook(aroundScripts(func(ctx context.Context, cmds []redis.Cmder, send redis.ProcessPipelineHook) error {
		for _, cmd := range cmds {
			if cmd.Name() == "evalsha" && hasUserKey(cmd) {
				count.Add(1)
			}
		}
		return send(ctx, cmds)
	}))
	return count
}

func hasUserKey(cmd redis.Cmder) bool {
	return strings.Contains(fmt.Sprint(cmd.Args()[2:]...), "}:api:")
}

// userKeys returns the keys of a server that hold usage.
func userKeys(t tester, client *redis.Client) []string {
	return client.Keys(t.Context(), "*}:api:*").Val()
}
