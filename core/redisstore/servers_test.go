package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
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

// This file tests the ways in which real servers are set up, and set up wrongly.

func TestIdleTLSConnectionsAreNoOutage(t *testing.T) {
	t.Parallel()
	server := redistest.Must(t, func() (*redistest.TLSServer, error) { return redistest.StartTLS("timeout 1") })
	client := server.Client()
	store := redisstore.New(client, patient)
	store.SkipCensus() // which would keep one connection awake
	t.Cleanup(func() { store.Close(); client.Close() })
	limiter := core.MustNew(core.Config{Name: "api", Policy: core.Policy{core.PerHour(10)}, Store: store, FailClosed: true})

	var wg sync.WaitGroup
	for range 8 { // the client's other users fill its pool
		wg.Go(func() { client.Do(t.Context(), "blpop", "nothing", "0.2") })
	}
	wg.Wait()
	eventually(t, "the connections to be closed", func() bool { return server.Info("connected_clients") == "1" })
	permit, err := limiter.Acquire(t.Context(), core.Request{Key: key})
	must(t, err)
	equal(t, "remaining", permit.Usage().Remaining, 9)
	equal(t, "StoreDown", limiter.Stats().StoreDown, false)
}

func TestBehindAShardingProxy(t *testing.T) {
	t.Parallel()
	for _, hashTags := range []bool{true, false} {
		proxy := redistest.Must(t, func() (*redistest.Twemproxy, error) { return redistest.StartTwemproxy(hashTags) })
		cfg := core.Config{Policy: core.Policy{core.FixedWindow(10, time.Hour)}, FailClosed: true}
		a, b := joinWith(t, proxy.Client(), patient, cfg), joinWith(t, proxy.Client(), patient, cfg)
		a.burstOnMany(100, 3, 3)
		a.knowsOfTheOther()
		b.knowsOfTheOther()
		a.burstOnMany(100, 3, 3)
		b.burstOnMany(100, 30, 4)
		keys, used := 0, 0
		for _, shard := range proxy.Shards {
			n := len(userKeys(t, shard.Admin))
			keys, used = keys+n, used+min(n, 1)
		}
		equal(t, "keys on all shards", keys, 100)
		equal(t, "several shards are used", used > 1, true)
	}
}

func TestASingleServerGetsOneCallForABatch(t *testing.T) {
	t.Parallel()
	client := dial(redistest.Must(t, redistest.StartAny).Addr)
	var split atomic.Bool
	client.AddHook(aroundScripts(func(ctx context.Context, cmds []redis.Cmder, send redis.ProcessPipelineHook) error {
		if len(cmds) > 1 && hasUserKey(cmds[0]) {
			split.Store(true)
		}
		return send(ctx, cmds)
	}))
	r := join(t, client, patient, core.PerSecond(1_000_000))
	eventually(t, "batches to go whole", func() bool {
		split.Store(false)
		r.burstOnMany(500, 1, 1)
		return !split.Load()
	})
}

func TestOutagesNameTheirCause(t *testing.T) {
	t.Parallel()
	const allowed = "on >secret ~sluice:* +evalsha +eval +time +mget +setex"
	for want, connect := range map[string]func(*redistest.Server) *redis.Options{
		"connection refused": func(s *redistest.Server) *redis.Options {
			s.Kill()
			return &redis.Options{Addr: s.Addr}
		},
		"WRONGPASS": func(s *redistest.Server) *redis.Options {
			return &redis.Options{Addr: s.Addr, Username: "app", Password: "wrong"}
		},
		"the ACL must allow EVALSHA, EVAL, TIME": func(s *redistest.Server) *redis.Options {
			must(t, s.Admin.Do(t.Context(), "acl", "setuser", "app", "-time").Err())
			return &redis.Options{Addr: s.Addr, Username: "app", Password: "secret"}
		},
		"": func(s *redistest.Server) *redis.Options { // the commands that the docs list are enough
			return &redis.Options{Addr: s.Addr, Username: "app", Password: "secret"}
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			server := redistest.Must(t, func() (*redistest.Server, error) { return redistest.StartWith("user app " + allowed) })
			if want == "" {
				r := join(t, redis.NewClient(connect(server)), patient, core.PerHour(5), core.Semaphore(1))
				must(t, r.try(key))
				must(t, r.Reset(t.Context(), core.Request{Key: key}))
				equal(t, "local decisions", r.Stats().LocalDecisions, 0)
				return
			}
			r := join(t, redis.NewClient(connect(server)), redisstore.Options{}, core.PerHour(5))
			r.noticesOutage()
			time.Sleep(time.Second)
			r.reported(core.StoreDown)
			if line := r.log.all()[0]; !strings.Contains(line, want) {
				t.Errorf("the log has %q", line)
			}
		})
	}
}

func TestAServerThatKeepsFillingUpIsOneOutage(t *testing.T) {
	t.Parallel()
	server := redistest.Must(t, redistest.Start)
	r := join(t, dial(server.Addr), patient, core.FixedWindow(1000, time.Hour))
	admitted := 0
	for range 3 {
		for _, maxMemory := range []string{"1", "0"} {
			must(t, server.Admin.ConfigSet(t.Context(), "maxmemory", maxMemory).Err())
			eventually(t, "the change to show", func() bool {
				admitted++
				return r.acquire(key).Usage().Local == (maxMemory == "1")
			})
			if maxMemory == "1" {
				eventually(t, "the outage", func() bool { return r.Stats().StoreDown })
			}
		}
	}
	r.reported(core.StoreDown, core.StoreUp)
	equal(t, "the cause", strings.Contains(r.log.all()[0], "OOM"), true)
	r.comesTo(key, 1000-admitted)
}

func TestRepliesOfOtherTypes(t *testing.T) {
	t.Parallel()
	server := redistest.Must(t, redistest.StartAny)
	for i, c := range []struct {
		item   int
		change func(any) any
		good   bool
	}{
		{0, func(now any) any { return float64(now.(int64)) }, true},
		{0, func(now any) any { return fmt.Sprintf("%.17g", float64(now.(int64))) }, true},
		{0, func(any) any { return nil }, false},
		{1, func(any) any { return "what" }, false},
		{2, func(any) any { return " 99:1" }, false},
		{4, func(any) any { return int64(7) }, false},
	} {
		client := dial(server.Addr)
		client.AddHook(aroundScripts(func(ctx context.Context, cmds []redis.Cmder, send redis.ProcessPipelineHook) error {
			err := send(ctx, cmds)
			for _, cmd := range cmds {
				if items, ok := cmd.(scriptCmd).Val().([]any); ok {
					items[c.item] = c.change(items[c.item])
				}
			}
			return err
		}))
		r, key := joinWith(t, client, patient, core.Config{Policy: core.Policy{core.PerHour(1)}, FailClosed: true}), strconv.Itoa(i)
		if err := r.try(key); !c.good {
			equal(t, fmt.Sprint("case ", i, ": ", err), errors.Is(err, core.ErrUnavailable) && strings.Contains(err.Error(), "the script's reply has"), true)
			continue
		}
		refused, _ := errors.AsType[*core.RefusedError](r.try(key))
		equal(t, "the wait is an hour", refused != nil && refused.RetryAfter.Round(time.Minute) == time.Hour, true)
	}
}

func TestAlignedWindowsGiveOneQuotaEach(t *testing.T) {
	t.Parallel()
	const per = 10 * time.Millisecond
	server := redistest.Must(t, redistest.Start)
	r := join(t, dial(server.Addr), patient, core.FixedWindow(1, per).Aligned(time.UTC))
	start, admitted := time.Now(), 0
	for time.Since(start) < 2*time.Second {
		admitted += r.burst(key, 2)
	}
	if windows := int(time.Now().Truncate(per).Sub(start.Truncate(per))/per) + 1; admitted > windows || admitted < 10 {
		t.Errorf("%d admitted in %d windows", admitted, windows)
	}
}
