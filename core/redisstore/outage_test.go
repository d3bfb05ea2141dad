package redisstore_test

import (
	"errors"
	"net"
	"testing"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

// brisk options let a frozen server be noticed soon, and still bear with a loaded machine.
var brisk = redisstore.Options{Timeout: 600 * time.Millisecond}

// slack is what a loaded machine may add to a wait. go-redis on its own waits 5 seconds.
const slack = time.Second

func startPersistent() (*redistest.Server, error) {
	return redistest.StartWith("appendonly yes", "appendfsync no")
}

func TestOutage(t *testing.T) {
	t.Parallel()
	type step func(*redistest.Server) error
	command := func(args ...any) step {
		return func(s *redistest.Server) error { return s.Admin.Do(t.Context(), args...).Err() }
	}
	for name, fault := range map[string]struct{ begin, end step }{
		"killed":        {func(s *redistest.Server) error { s.Kill(); return nil }, (*redistest.Server).Restart},
		"frozen":        {(*redistest.Server).Freeze, (*redistest.Server).Thaw},
		"out of memory": {command("config", "set", "maxmemory", "1"), command("config", "set", "maxmemory", "0")},
		"read-only": {
			func(s *redistest.Server) error { // a replica of itself, which can never sync
				host, port, _ := net.SplitHostPort(s.Addr)
				return command("replicaof", host, port)(s)
			},
			command("replicaof", "no", "one"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Must(t, startPersistent)
			policy := core.Policy{core.PerHour(4), core.FixedWindow(4, time.Hour), core.SlidingWindow(4, time.Hour)}
			r := join(t, dial(server.Addr), brisk, policy...)
			strict := joinWith(t, dial(server.Addr), brisk, core.Config{Policy: policy, FailClosed: true})
			equal(t, "admitted elsewhere", strict.burst(key, 3), 3)
			must(t, r.try(key))
			must(t, r.try("light"))
			r.knowsOfTheOther()

			must(t, fault.begin(server))
			start := time.Now()
			r.refuses()
			equal(t, "the first call is bounded", time.Since(start) < brisk.Timeout+slack, true)
			r.noticesOutage()
			start = time.Now()
			for range 100 {
				r.refuses()
			}
			equal(t, "later calls do not wait", time.Since(start) < brisk.Timeout, true)
			equal(t, "admitted of what was left", r.burst("light", 9), 3)
			equal(t, "admitted of a newcomer's half", r.burst("newcomer", 9), 2)
			equal(t, "Peek", r.remaining("newcomer"), 0)
			equal(t, "Reset fails", errors.Is(r.Reset(t.Context(), core.Request{Key: key}), core.ErrUnavailable), true)
			equal(t, "FailClosed fails", errors.Is(strict.try("unseen"), core.ErrUnavailable), true)

			must(t, fault.end(server))
			r.reported(core.StoreDown, core.StoreUp)
			r.refuses()
			equal(t, "admitted once it is back", r.burst("later", 3), 3)
			other := join(t, dial(server.Addr), patient, policy...)
			equal(t, "what others see", other.remaining("later"), 1)
			other.comesTo("newcomer", 2)
			other.comesTo("light", 0)
		})
	}
}

func TestSlotsThroughAnOutage(t *testing.T) {
	t.Parallel()
	server := redistest.Must(t, startPersistent)
	opts := brisk
	opts.Lease = time.Hour
	r := join(t, dial(server.Addr), opts, core.Semaphore(2))
	before, elsewhere := r.acquire(key), r.acquire("freed meanwhile")
	server.Kill()
	r.noticesOutage()
	during := r.acquire(key)
	r.refuses()
	before.Release()
	elsewhere.Release()
	last := r.acquire(key)
	r.refuses()

	must(t, server.Restart())
	r.reported(core.StoreDown, core.StoreUp)
	other := join(t, dial(server.Addr), patient, core.Semaphore(2))
	other.comesTo(key, 0)
	other.comesTo("freed meanwhile", 2)
	during.Release()
	last.Release()
	equal(t, "free slots", other.remaining(key), 2)
}

func TestCostsAreSettledInAnOutage(t *testing.T) {
	t.Parallel()
	server := redistest.Must(t, redistest.Start)
	r := join(t, dial(server.Addr), brisk, core.FixedWindow(5, time.Hour))
	before := r.acquire(key)
	server.Kill()
	r.noticesOutage()
	during := r.acquire(key)
	before.SetCost(0)
	before.Release()
	during.SetCost(3)
	during.Release()
	equal(t, "remaining", r.remaining(key), 2)
}

func TestScriptFlushAndRestartAreNoOutage(t *testing.T) {
	t.Parallel()
	server := redistest.Must(t, startPersistent)
	r := joinWith(t, dial(server.Addr), patient, core.Config{Policy: core.Policy{core.PerHour(10)}, FailClosed: true})
	must(t, r.try(key))
	must(t, server.Admin.ScriptFlush(t.Context()).Err())
	must(t, r.try(key))
	must(t, server.Restart())
	must(t, r.try(key))
	equal(t, "remaining", r.remaining(key), 7)
	r.reported()
}

// noMemory makes the server refuse every write, or stop doing so.
func noMemory(t *testing.T, server *redistest.Server, full bool) {
	t.Helper()
	must(t, server.Admin.ConfigSet(t.Context(), "maxmemory", map[bool]string{true: "1", false: "0"}[full]).Err())
}

func TestCloseJustAfterAnOutageLosesNoUsage(t *testing.T) {
	t.Parallel()
	server, quota := redistest.Must(t, redistest.Start), core.FixedWindow(100, time.Hour)
	r := join(t, dial(server.Addr), patient, quota)
	must(t, r.try(key))
	noMemory(t, server, true)
	r.noticesOutage()
	equal(t, "admitted in the outage", r.burst(key, 49), 49)
	noMemory(t, server, false)
	must(t, r.store.Close())
	equal(t, "remaining", join(t, dial(server.Addr), patient, quota).remaining(key), 50)
}

func TestLimitersOfOneNameOnOneStoreShareTheLimitInAnOutage(t *testing.T) {
	t.Parallel()
	server, policy := redistest.Must(t, redistest.Start), core.Policy{core.FixedWindow(100, time.Hour)}
	r := join(t, dial(server.Addr), patient, policy...)
	twin := core.MustNew(core.Config{Name: r.Name(), Policy: policy, Store: r.store})
	r.knowsOfTheOther()
	noMemory(t, server, true)
	r.noticesOutage()
	equal(t, "admitted by one of the two", r.burst(key, 100), 50)
	equal(t, "the other admits too", twin.Allow(t.Context(), key), true)
}

func TestTheFirstToRepayDoesNotTakeAKeyForItsOwn(t *testing.T) {
	t.Parallel()
	server, quota := redistest.Must(t, redistest.Start), core.FixedWindow(100, time.Hour)
	r := join(t, dial(server.Addr), patient, quota)
	other := join(t, dial(server.Addr), patient, quota)
	r.knowsOfTheOther()
	noMemory(t, server, true)
	r.noticesOutage()
	equal(t, "admitted in the first outage", r.burst(key, 10), 10)
	noMemory(t, server, false)
	other.comesTo(key, 90)
	eventually(t, "the outage to end", func() bool { return !r.Stats().StoreDown })

	noMemory(t, server, true)
	r.noticesOutage()
	equal(t, "admitted in the second, of the 90 that remain", r.burst(key, 100), 45)
}
