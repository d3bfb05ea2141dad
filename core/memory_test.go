package core_test

import (
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/core"
)

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// flood makes one call for each of n keys, and returns how many passed.
func flood(t *testing.T, l *core.Limiter, prefix string, n int) (passed int) {
	ctx, key := t.Context(), []byte(prefix)
	for i := range n {
		if l.Allow(ctx, string(strconv.AppendInt(key, int64(i), 36))) {
			passed++
		}
	}
	return passed
}

func TestAnIdleLimiterIsSmall(t *testing.T) {
	limiters := make([]*core.Limiter, 100) // so many that the runtime's own allocations do not show
	before := heapBytes()
	for i := range limiters {
		limiters[i] = limiter(core.PerHour(5))
	}
	if each := (heapBytes() - before) / len(limiters); each > 16<<10 {
		t.Errorf("an idle limiter takes %d bytes", each)
	}
	runtime.KeepAlive(limiters)
}

func TestFloodFreesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before := heapBytes()
		l := limiter(core.PerHour(5))
		for range 5 {
			flood(t, l, "heavy", 1000)
		}
		if passed := flood(t, l, "one-off", 5e6); passed != 5e6 {
			t.Errorf("only %d newcomers passed", passed)
		}
		if passed := flood(t, l, "heavy", 1000); passed != 0 {
			t.Errorf("%d heavy users were freed", passed)
		}
		if perKey := (heapBytes() - before) / 1e6; perKey > 48 {
			t.Errorf("a key takes %d bytes", perKey)
		}
		if stats := l.Stats(); stats.Keys != 1e6 || stats.Evicted != 4e6+1000 {
			t.Errorf("%+v", stats)
		}

		time.Sleep(time.Hour)
		if keys, left := l.Stats().Keys, heapBytes()-before; keys != 0 || left > 1<<20 {
			t.Errorf("%d keys and %d bytes are left after expiry", keys, left)
		}
		runtime.KeepAlive(l)
	})
}

func TestEvictionInEveryKind(t *testing.T) {
	for _, policy := range []core.Policy{
		{core.PerHour(3)}, {core.FixedWindow(3, time.Hour)}, {core.SlidingWindow(3, time.Hour)},
		{core.PerMinute(9), core.SlidingWindow(3, time.Hour)},
	} {
		for _, maxKeys := range []int{4, 100, 5000} {
			synctest.Test(t, func(t *testing.T) {
				l := core.MustNew(core.Config{Policy: policy, MaxKeys: maxKeys})
				for range 3 {
					flood(t, l, "heavy", maxKeys/2)
				}
				flood(t, l, "one-off", 10*maxKeys)
				if freed, keys := flood(t, l, "heavy", maxKeys/2), l.Stats().Keys; freed > 0 || keys != maxKeys {
					t.Errorf("%v, MaxKeys %d: %d were freed, %d are held", policy, maxKeys, freed, keys)
				}
				passed := 0
				for range 5 {
					passed += flood(t, l, "newcomer", 1)
				}
				if passed != 3 {
					t.Errorf("%v, MaxKeys %d: a newcomer got %d", policy, maxKeys, passed)
				}
			})
		}
	}
}

func TestHeldPermitsAreNeverEvicted(t *testing.T) {
	l := core.MustNew(core.Config{Policy: core.Policy{core.Semaphore(1)}, MaxKeys: 10})
	for i := range 30 {
		if _, err := l.Acquire(t.Context(), core.Request{Key: "held" + strconv.FormatInt(int64(i), 36)}); err != nil {
			t.Fatal(err)
		}
	}
	if passed, freed := flood(t, l, "one-off", 1000), flood(t, l, "held", 30); passed != 1000 || freed != 0 {
		t.Errorf("%d newcomers passed and %d slots were forgotten", passed, freed)
	}
}

// Keys come and go while the table grows, splits, sweeps and shrinks; none that is live may be lost.
func TestChurnLosesNoKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := core.MustNew(core.Config{Policy: core.Policy{core.SlidingWindow(1, 3*time.Second)}})
		for second, n := range []int{100, 70_000, 5, 30_000, 5, 5, 5, 1000, 5} {
			if passed := flood(t, l, strconv.Itoa(second)+":", n); passed != n {
				t.Fatalf("second %d: %d of %d new keys passed", second, passed, n)
			}
			time.Sleep(time.Second)
			l.Stats()
			if passed := flood(t, l, strconv.Itoa(second)+":", n); passed != 0 {
				t.Fatalf("second %d: %d keys were lost", second, passed)
			}
		}
	})
}

func TestUpdatesLeaveNothing(t *testing.T) {
	l := limiter(core.PerHour(1))
	before := heapBytes()
	for n := range 20_000 {
		if err := l.Update(core.Policy{core.PerHour(n + 1)}, nil); err != nil {
			t.Fatal(err)
		}
		l.Allow(t.Context(), "k")
	}
	if grown := heapBytes() - before; grown > 1<<17 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	runtime.KeepAlive(l)
}

// On the real clock, callers reach a key's lock in another order than they read the time.
func TestParallelCallersGetExactlyTheLimit(t *testing.T) {
	l := limiter(core.PerHour(4), core.FixedWindow(5, time.Hour))
	var passed atomic.Int64
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { passed.Add(int64(flood(t, l, "k", 20_000))) })
	}
	if wg.Wait(); passed.Load() != 80_000 || flood(t, l, "k", 20_000) != 0 {
		t.Errorf("%d passed, and then %+v", passed.Load(), l.Stats())
	}
}

func TestNoAllocation(t *testing.T) {
	const plenty = 1e9
	ctx := t.Context()
	for _, policy := range []core.Policy{
		{core.PerHour(plenty)}, {core.PerHour(plenty).Queue(1)}, {core.LeakyBucket(1e6, time.Second).Shadow()},
		{core.FixedWindow(plenty, time.Hour), core.SlidingWindow(plenty, time.Hour), core.Semaphore(1)},
	} {
		l := limiter(policy...)
		if allocs := testing.AllocsPerRun(100, func() {
			l.Allow(ctx, "k")
			permit, _ := l.Acquire(ctx, core.Request{Key: "k", Cost: 2})
			permit.SetCost(permit.Usage().Remaining & 1)
			permit.Release()
		}); allocs != 0 {
			t.Errorf("%v: %v allocations", policy, allocs)
		}
	}
	blocked := limiter(core.Blocked())
	if allocs := testing.AllocsPerRun(100, func() { blocked.Allow(ctx, "k") }); allocs != 0 {
		t.Errorf("a refused Allow: %v allocations", allocs)
	}
}

func TestFloodUnderAShortLimitSparesTheQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := core.MustNew(core.Config{Policy: core.Policy{core.PerMinute(1), core.FixedWindow(3, 24*time.Hour)}, MaxKeys: 2000})
		for range 2 {
			flood(t, l, "heavy", 100)
			time.Sleep(time.Minute)
		}
		flood(t, l, "one-off", 50_000)
		flood(t, l, "heavy", 100)
		if time.Sleep(time.Minute); flood(t, l, "heavy", 100) > 0 {
			t.Error("a quota was forgotten")
		}
	})
}

// The table is full of keys that have each used more than a newcomer has, and more like them keep coming.
func TestANewcomerAtAFullTableIsLimited(t *testing.T) {
	const day, maxKeys = 24 * time.Hour, 4000
	for _, limit := range []core.Limit{core.TokenBucket(5, day), core.FixedWindow(5, day), core.SlidingWindow(5, day)} {
		for _, calls := range []int{2, 5, 6} { // of each of the others; the sixth is refused
			synctest.Test(t, func(t *testing.T) {
				l := core.MustNew(core.Config{Policy: core.Policy{limit}, MaxKeys: maxKeys})
				others := 0
				arrive := func(n int) {
					for range n {
						others++
						time.Sleep(time.Millisecond)
						for range calls {
							l.Allow(t.Context(), strconv.Itoa(others))
						}
					}
				}
				arrive(2 * maxKeys)
				passed := 0
				for range 25 {
					passed += flood(t, l, "newcomer", 1)
					arrive(maxKeys / 40)
				}
				// The hashes are random, so it can be unlucky and be evicted once.
				if passed < 5 || passed > 10 {
					t.Errorf("%v, among keys that call %d times: %d of 25 calls passed", limit, calls, passed)
				}
			})
		}
	}
}

func TestARefusedKeyOutlivesAFlood(t *testing.T) {
	for _, policy := range []core.Policy{
		{core.PerHour(1)}, {core.FixedWindow(1, time.Hour)}, {core.SlidingWindow(1, time.Hour)},
		{core.LeakyBucket(1, time.Hour).Queue(0)}, {core.PerHour(1).Queue(1)}, {core.PerHour(1), core.PerMinute(9)},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := core.MustNew(core.Config{Policy: policy, MaxKeys: 5000})
			if passed := flood(t, l, "user", 2500) + flood(t, l, "user", 2500); passed != 2500 {
				t.Fatalf("%v: %d calls passed", policy, passed)
			}
			time.Sleep(time.Minute) // so that a bucket has used less than those of the flood
			flood(t, l, "one-off", 30_000)
			if freed := flood(t, l, "user", 2500); freed > 0 {
				t.Errorf("%v: %d refused keys were freed", policy, freed)
			}
		})
	}
}

// Otherwise a table would in time hold only keys that were refused long ago.
func TestARefusalIsForgottenWithTheUsage(t *testing.T) {
	for _, limit := range []core.Limit{core.PerHour(3), core.FixedWindow(3, time.Hour), core.SlidingWindow(3, time.Hour)} {
		synctest.Test(t, func(t *testing.T) {
			l := core.MustNew(core.Config{Policy: core.Policy{limit}, MaxKeys: 100})
			for range 4 {
				flood(t, l, "once refused", 60)
			}
			time.Sleep(time.Hour - time.Millisecond)
			for range 3 {
				flood(t, l, "heavy", 40) // and the next sweep is not due when the others expire
			}
			time.Sleep(time.Millisecond)
			flood(t, l, "once refused", 60)
			flood(t, l, "one-off", 1000)
			if freed := flood(t, l, "heavy", 40); freed > 0 {
				t.Errorf("%v: %d heavy users were freed", limit, freed)
			}
		})
	}
}

func TestMemoryComesBack(t *testing.T) {
	const keys = 200_000
	for _, limit := range []core.Limit{core.SlidingWindow(5, time.Minute), core.LeakyBucket(1, time.Second).Shadow()} {
		synctest.Test(t, func(t *testing.T) {
			before := heapBytes()
			l := limiter(limit)
			flood(t, l, "k", keys)
			flood(t, l, "k", keys) // a leaky bucket takes memory for a caller that has to wait
			for range 3 * 60 * 5 {
				time.Sleep(200 * time.Millisecond)
				l.Allow(t.Context(), "the one key that goes on calling")
			}
			if left := heapBytes() - before; left > 2*keys {
				t.Errorf("%v: %d bytes are left", limit, left)
			}
			runtime.KeepAlive(l)
		})
	}
}

// Virtual time stands still between two readings of the clock, so this needs the real one.
func TestAlignedWindowsGiveOneQuotaEachOnTheRealClock(t *testing.T) {
	const per = time.Millisecond
	l := limiter(core.FixedWindow(1, per).Aligned(time.UTC))
	ctx, passed, first := t.Context(), int64(0), time.Now()
	// Count only the windows in which a call began or ended, so that those which a busy machine sleeps
	// through do not hide extra quotas.
	windows, latest := int64(1), first.UnixMilli()
	for now := first; now.Sub(first) < time.Second; {
		if l.Allow(ctx, "k") {
			passed++
		}
		now = time.Now()
		windows += min(now.UnixMilli()-latest, 2) // a call that was held up can be decided between the two
		latest = now.UnixMilli()
		if passed > windows {
			t.Fatalf("%d calls passed in %d windows", passed, windows)
		}
	}
	if passed < windows/4 {
		t.Errorf("only %d calls passed in %d windows", passed, windows)
	}
}

func TestALimiterIsSmallUntilItIsUsed(t *testing.T) {
	limiters, before := make([]*core.Limiter, 2000), heapBytes()
	for i := range limiters {
		limiters[i] = limiter(core.PerSecond(1).Queue(1))
		limiters[i].Stats()
	}
	if each := (heapBytes() - before) / len(limiters); each > 2500 {
		t.Errorf("each takes %d bytes", each)
	}
	runtime.KeepAlive(limiters)
}
