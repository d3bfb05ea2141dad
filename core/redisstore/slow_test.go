package redisstore_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

func TestALostReplyIsChargedOnceAndIsNoOutage(t *testing.T) {
	t.Parallel()
	for _, lose := range []func(*redistest.Proxy){(*redistest.Proxy).CutNextReply, (*redistest.Proxy).SwallowNextReply} {
		server := redistest.Must(t, redistest.Start)
		proxy := proxyTo(t, server)
		r := join(t, dial(proxy.Addr), brisk, core.PerHour(10), core.Semaphore(1))
		must(t, r.try(key))
		lose(proxy)
		must(t, r.try(key))
		must(t, r.try("next"))
		equal(t, "remaining", join(t, dial(server.Addr), patient, core.PerHour(10)).remaining(key), 8)
		join(t, dial(server.Addr), patient, core.Semaphore(1)).comesTo(key, 1)
		r.reported()
	}
}

// The server is so slow that calls time out, and yet they all count against the shared limit.
func TestABusyServerIsNoOutage(t *testing.T) {
	t.Parallel()
	r, other := slowly(t, 0.5, core.FixedWindow(1000, time.Hour))
	equal(t, "admitted elsewhere", other.burst(key, 100), 100)
	equal(t, "admitted within its share", r.burst(key, 400), 400)
	other.comesTo(key, 500)
	admitted := r.burst(key, 800)
	equal(t, "admitted of the rest: from its share to all", admitted >= 250 && admitted <= 500, true)
	other.comesTo(key, 500-admitted)
	r.reported()
}

// slowly returns a replica whose every reply comes after the given share of its timeout, and one that has a
// quick connection to the same server.
func slowly(t *testing.T, share float64, policy ...core.Limit) (slow, quick *replica) {
	server := redistest.Must(t, redistest.Start)
	proxy := proxyTo(t, server)
	slow = join(t, dial(proxy.Addr), brisk, policy...)
	must(t, slow.try("warm-up"))
	proxy.Delay(time.Duration(share * float64(brisk.Timeout)))
	return slow, join(t, dial(server.Addr), patient, policy...)
}

func TestTheCopyAndALateReplyDoNotBothGiveTheRemainder(t *testing.T) {
	t.Parallel()
	r, _ := slowly(t, 0.7, core.FixedWindow(10, time.Hour))
	var admitted atomic.Int64
	var wg sync.WaitGroup
	// The second batch is away when its first two calls time out, and back before the others do.
	for i, cost := range []int{1, 1, 8, 1, 1, 1, 1, 1, 1} {
		time.Sleep(map[int]time.Duration{1: brisk.Timeout / 20, 2: brisk.Timeout / 20, 3: brisk.Timeout / 2}[i])
		wg.Go(func() {
			if _, err := r.Acquire(t.Context(), core.Request{Key: key, Cost: cost}); err == nil {
				admitted.Add(int64(cost))
			}
		})
	}
	wg.Wait()
	equal(t, "the admitted cost is within the limit", admitted.Load() <= 10, true)
}

func TestACallAdmittedFromTheCopyIsChargedAndRefundedOnRedis(t *testing.T) {
	t.Parallel()
	r, other := slowly(t, 1.1, core.SlidingWindow(5, time.Hour))
	equal(t, "admitted elsewhere", other.burst(key, 3), 3)
	permit, err := r.Acquire(t.Context(), core.Request{Key: key, Cost: 4}) // which does not fit on Redis
	must(t, err)
	other.comesTo(key, 0)
	permit.SetCost(1)
	permit.Release()
	other.comesTo(key, 1)
}

// More calls come at once than Redis can be asked about in time, for keys that the copy has never seen.
func TestAFloodPassesAndIsCharged(t *testing.T) {
	const calls = 10_000
	server := redistest.Must(t, redistest.Start)
	proxy := proxyTo(t, server)
	proxy.Delay(20 * time.Millisecond)
	r := join(t, dial(proxy.Addr), redisstore.Options{}, core.FixedWindow(1, time.Hour))
	r.burstOnMany(calls, 1, 1)
	eventually(t, "every key to be charged", func() bool { return len(userKeys(t, server.Admin)) == calls })
}

// The process is so short of CPU that it sees replies long after the timeout. That is not Redis's fault.
func TestAStarvedProcessKeepsTheSharedLimit(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	server := redistest.Must(t, redistest.Start)
	client := dial(server.Addr)
	// On loopback a reply is often there before the read. Over a network the reader loses its turn.
	client.AddHook(aroundScripts(func(ctx context.Context, cmds []redis.Cmder, send redis.ProcessPipelineHook) error {
		defer runtime.Gosched()
		return send(ctx, cmds)
	}))
	r := join(t, client, redisstore.Options{}, core.FixedWindow(100, time.Hour))
	eventually(t, "a connection", func() bool { return !r.acquire("warm-up").Usage().Local })
	var stop atomic.Bool
	var hogs sync.WaitGroup
	for range 15 { // each keeps the CPU for 10 ms or more at a turn
		hogs.Go(func() {
			for !stop.Load() {
				continue
			}
		})
	}
	start, local := time.Now(), 0
	const calls = 4
	for range calls {
		if r.acquire(key).Usage().Local {
			local++
		}
	}
	took := time.Since(start) / calls
	stop.Store(true)
	hogs.Wait()
	equal(t, "a call took longer than the timeout", took > 100*time.Millisecond, true)
	equal(t, "most calls were decided by Redis", local < calls/2, true)
}

func TestACancelledCallReturnsAtOnceAndIsRefunded(t *testing.T) {
	t.Parallel()
	server := redistest.Must(t, redistest.Start)
	r := join(t, dial(server.Addr), patient, core.PerHour(10), core.Semaphore(1))
	must(t, r.try(key))
	must(t, server.Freeze())
	for range 5 { // the first is sent, and the others wait behind it
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := r.Acquire(ctx, core.Request{Key: key})
		cancel()
		equal(t, "the error", err, context.DeadlineExceeded)
	}
	must(t, server.Thaw())
	r.comesTo(key, 9)
	must(t, r.try(key))
	r.reported()
}

func TestWaitingCallsAreBounded(t *testing.T) {
	t.Parallel()
	const bound, calls = 10, 100
	server := redistest.Must(t, redistest.Start)
	r := join(t, dial(server.Addr), redisstore.Options{Timeout: patient.Timeout, MaxPending: bound}, core.PerHour(1).Burst(2*calls))
	must(t, server.Freeze())
	errs := make(chan error, calls)
	for range calls {
		go func() { errs <- r.try(key) }()
	}
	// At most two batches are in flight, and one waits. The other calls go on without Redis.
	for range calls - 3*bound {
		must(t, <-errs)
	}
	must(t, server.Thaw())
	for range 3 * bound {
		must(t, <-errs)
	}
	equal(t, "calls decided locally", r.Stats().LocalDecisions >= calls-3*bound, true)
	join(t, dial(server.Addr), patient, core.PerHour(1).Burst(2*calls)).comesTo(key, calls)
}
