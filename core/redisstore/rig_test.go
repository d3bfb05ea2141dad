package redisstore_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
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
	log    lineCounter

	mu     sync.Mutex
	health []core.EventKind
}

type lineCounter struct{ atomic.Int32 }

func (c *lineCounter) Write(line []byte) (int, error) {
	c.Add(1)
	return len(line), nil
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
	if got := r.events(); !slices.Equal(got, want) || int(r.log.Load()) != len(want) {
		r.t.Fatalf("events %v and %d log lines, want %v", got, r.log.Load(), want)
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

// scriptCounter is a go-redis hook that counts calls of the script.
type scriptCounter struct {
	plainHook
	atomic.Int64
}

func (c *scriptCounter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() == "evalsha" {
			c.Add(1)
		}
		return next(ctx, cmd)
	}
}

type plainHook struct{}

func (plainHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (plainHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
