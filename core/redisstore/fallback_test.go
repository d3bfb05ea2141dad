package redisstore_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
)

// eachQuota runs the test for each kind of limit that allows n a day.
func eachQuota(t *testing.T, n, replicas int, test func(t *testing.T, f *fleet)) {
	const day = 24 * time.Hour
	for _, limit := range []core.Limit{
		core.TokenBucket(n, day), core.FixedWindow(n, day), core.FixedWindow(n, day).Aligned(time.UTC), core.SlidingWindow(n, day),
	} {
		t.Run(limit.String(), func(t *testing.T) { inFleet(t, replicas, core.Policy{limit}, test) })
	}
}

func TestALoneProcessIsExactThroughOutages(t *testing.T) {
	eachQuota(t, 100, 1, func(t *testing.T, f *fleet) {
		admitted := 0
		for fault := unreachable; fault < faults; fault++ {
			f.set(fault)
			admitted += f.members[0].burst(key, 4) + f.spread(key, 8)
			f.heal()
			admitted += f.spread(key, 2)
			equal(t, fmt.Sprint("what Redis has after fault ", fault), f.members[0].remaining(key), 100-admitted)
		}
		f.set(unreachable)
		admitted += f.spread(key, 100)
		f.heal()
		equal(t, "admitted", admitted+f.spread(key, 100), 100)
	})
}

func TestANewKeyGetsOneQuotaFromTheFleet(t *testing.T) {
	eachQuota(t, 200, 8, func(t *testing.T, f *fleet) {
		f.set(unreachable)
		equal(t, "admitted in the outage", f.spread(key, 200), 200)
		f.heal()
		equal(t, "admitted afterwards", f.spread(key, 200), 0)
		equal(t, "local decisions", f.members[0].Stats().LocalDecisions, 200)
	})
}

func TestOnlyAKeyThatStuckToOneReplicaKeepsAll(t *testing.T) {
	eachQuota(t, 100, 4, func(t *testing.T, f *fleet) {
		a, b := f.members[0], f.members[1]
		equal(t, "admitted before", a.burst("sticky", 20)+a.burst("roaming", 10)+b.burst("roaming", 9)+a.burst("roaming", 1), 40)
		f.set(unreachable)
		equal(t, "admitted of the sticky key", a.inTurn("sticky", 100), 80)
		equal(t, "admitted of the other", a.inTurn("roaming", 100), 20)
	})
}

func TestTheRateIsSharedToo(t *testing.T) {
	for _, limit := range []core.Limit{
		core.PerSecond(20), core.FixedWindow(20, time.Second), core.SlidingWindow(20, time.Second), core.LeakyBucket(20, time.Second).Queue(0),
	} {
		inFleet(t, 4, core.Policy{limit}, func(t *testing.T, f *fleet) {
			f.set(unreachable)
			admitted := 0
			for range 1000 {
				admitted += f.spread(key, 1)
				time.Sleep(10 * time.Millisecond)
			}
			if admitted < 190 || admitted > 225 {
				t.Errorf("%v: %d admitted in 10 s", limit, admitted)
			}
		})
	}
}

func TestACostOverTheShareMayTryAgain(t *testing.T) {
	inFleet(t, 4, core.Policy{core.PerHour(100)}, func(t *testing.T, f *fleet) {
		f.set(unreachable)
		_, err := f.members[0].Acquire(t.Context(), core.Request{Key: key, Cost: 26})
		refused, _ := errors.AsType[*core.RefusedError](err)
		equal(t, "refused for a second", refused != nil && refused.Local && refused.RetryAfter == time.Second, true)
		_, err = f.members[0].Acquire(t.Context(), core.Request{Key: key, Cost: 25})
		must(t, err)
	})
}

func TestLateCostsAndRefundsReachRedis(t *testing.T) {
	eachQuota(t, 100_000, 2, func(t *testing.T, f *fleet) {
		a, b := f.members[0], f.members[1]
		acquire := func(key string, cost int) *core.Permit {
			permit, err := a.Acquire(t.Context(), core.Request{Key: key, Cost: cost})
			must(t, err)
			return &permit
		}
		settle := func(permit *core.Permit, cost int) {
			permit.SetCost(cost)
			permit.Release()
		}
		late, refunded := acquire("late", 1), acquire("refunded", 5000)
		f.set(requestsLost)
		settle(late, 90_000)
		settle(refunded, 1000)
		settle(acquire("within", 5000), 1000)
		outlasting := acquire("outlasting", 5000)
		equal(t, "Usage.Local", outlasting.Usage().Local && !late.Usage().Local, true)
		f.heal()
		settle(outlasting, 1000)
		for key, used := range map[string]int{"late": 90_000, "refunded": 1000, "within": 1000, "outlasting": 1000} {
			// A bucket gets about one token back each second.
			if got := 100_000 - b.remaining(key); got > used || got < used-10 {
				t.Errorf("%s: Redis has %d, want %d", key, got, used)
			}
		}
	})
}

func TestOnlyOpenWindowsAreCharged(t *testing.T) {
	for _, limit := range []core.Limit{
		core.FixedWindow(10, time.Minute), core.FixedWindow(10, time.Minute).Aligned(time.UTC), core.SlidingWindow(10, time.Minute),
	} {
		inFleet(t, 1, core.Policy{limit}, func(t *testing.T, f *fleet) {
			f.set(unreachable)
			equal(t, "admitted in the first minute", f.spread(key, 7), 7)
			time.Sleep(61 * time.Second)
			equal(t, "admitted in the second", f.spread(key, 2), 2)
			time.Sleep(30 * time.Second)
			f.heal()
			equal(t, limit.String()+" after the outage", f.members[0].remaining(key), 8)
			time.Sleep(27 * time.Second)
			equal(t, limit.String()+" when that window has closed", f.members[0].remaining(key), 10)
		})
	}
}

func TestWhatIsOwedIsBoundedAndKeepsTheHeaviest(t *testing.T) {
	inFleet(t, 0, core.Policy{core.FixedWindow(100, time.Hour)}, func(t *testing.T, f *fleet) {
		m := f.start()
		const maxKeys = 1000
		bounded := core.MustNew(core.Config{Name: "small", Policy: f.policy, Store: m.store, MaxKeys: maxKeys})
		m.set(unreachable)
		_, err := bounded.Acquire(t.Context(), core.Request{Key: key, Cost: 90})
		must(t, err)
		for i := range 10 * maxKeys {
			bounded.Allow(t.Context(), strconv.Itoa(i))
		}
		equal(t, "keys are bounded", bounded.Stats().Keys < maxKeys+100, true)
		m.set(healthy)
		time.Sleep(time.Second)
		usages, err := bounded.Peek(t.Context(), core.Request{Key: key})
		must(t, err)
		equal(t, "what Redis has left", fmt.Sprint(usages[0].Remaining, usages[0].Local), "10 false")
	})
}

func TestAPauseGivesASemaphoreNoMoreHolders(t *testing.T) {
	inFleet(t, 5, core.Policy{core.Semaphore(1).Queue(10)}, func(t *testing.T, f *fleet) {
		var holders atomic.Int32
		var wg sync.WaitGroup
		for _, m := range f.members {
			wg.Go(func() {
				permit, err := m.Acquire(t.Context(), core.Request{Key: key})
				if err != nil || holders.Add(1) > 1 {
					t.Errorf("%d holders, error %v", holders.Load(), err)
				}
				time.Sleep(time.Second)
				holders.Add(-1)
				permit.Release()
			})
		}
		time.Sleep(300 * time.Millisecond)
		f.set(frozen)
		time.Sleep(150 * time.Millisecond)
		f.set(healthy)
		wg.Wait()
		f.members[0].reported()
	})
}

func TestOthersSlotsCountUntilTheirLeasesEnd(t *testing.T) {
	inFleet(t, 2, core.Policy{core.Semaphore(1)}, func(t *testing.T, f *fleet) {
		a, b := f.members[0], f.members[1]
		a.acquire(key)
		b.refuses()
		f.set(unreachable)
		time.Sleep(9 * time.Second)
		b.refuses()
		time.Sleep(2 * time.Second)
		must(t, b.try(key))
	})
}

func TestSteadilyLateRepliesAreAnOutage(t *testing.T) {
	inFleet(t, 4, core.Policy{core.Semaphore(1)}, func(t *testing.T, f *fleet) {
		callFor := func(d time.Duration) {
			for start := time.Now(); time.Since(start) < d; time.Sleep(50 * time.Millisecond) {
				f.spread(key, 1)
			}
		}
		f.set(slow)
		callFor(20 * time.Second)
		m := f.members[0]
		m.reported(core.StoreDown)
		equal(t, "StoreDown, with its cause", m.Stats().StoreDown && strings.Contains(m.log.all()[0], "Options.Timeout"), true)
		f.set(healthy)
		callFor(4 * time.Second)
		m.reported(core.StoreDown, core.StoreUp)
	})
}

func TestAShrinkingFleetGetsLargerShares(t *testing.T) {
	inFleet(t, 3, core.Policy{core.PerHour(1)}, func(t *testing.T, f *fleet) {
		m := f.members[0]
		f.set(unreachable)
		time.Sleep(2 * time.Minute)
		m.set(healthy)
		time.Sleep(21 * time.Second)
		equal(t, "processes, to the first that is back", m.Stats().Processes, 3)
		f.heal()
		must(t, f.members[1].store.Close())
		time.Sleep(time.Minute)
		equal(t, "processes after one has closed", m.Stats().Processes, 2)
		f.members[2].set(unreachable)
		time.Sleep(5 * time.Minute)
		equal(t, "processes after one has died", m.Stats().Processes, 1)
	})
}

func TestThousandsOfLimitersAreCountedSeldomAndRightly(t *testing.T) {
	inFleet(t, 2, core.Policy{core.PerHour(1)}, func(t *testing.T, f *fleet) {
		var limiters []*core.Limiter
		for _, m := range f.members {
			for i := range 2000 {
				limiters = append(limiters, core.MustNew(core.Config{Name: strconv.Itoa(i), Policy: f.policy, Store: m.store}))
			}
		}
		time.Sleep(10 * time.Second)
		before := f.members[0].calls.Load()
		time.Sleep(12 * time.Second)
		if calls := f.members[0].calls.Load() - before; calls > 70 { // a count takes 16
			t.Errorf("%d calls in 12 seconds", calls)
		}
		equal(t, "some limiter has counted wrongly", slices.ContainsFunc(limiters, func(l *core.Limiter) bool { return l.Stats().Processes != 2 }), false)
	})
}

func TestAClockThatStepsBackLengthensNoWait(t *testing.T) {
	for _, limit := range []core.Limit{
		core.PerSecond(10), core.LeakyBucket(10, time.Second).Queue(0), core.FixedWindow(10, time.Second),
		core.FixedWindow(10, time.Second).Aligned(time.UTC), core.SlidingWindow(10, time.Second),
	} {
		inFleet(t, 1, core.Policy{limit}, func(t *testing.T, f *fleet) {
			m := f.members[0]
			for _, key := range []string{"first", "later"} {
				m.inTurn(key, 10)
			}
			f.skew.Store(int64(-time.Hour))
			time.Sleep(300 * time.Millisecond) // so that no refusal is repeated from the copy
			for _, key := range []string{"first", "later"} {
				refused, _ := errors.AsType[*core.RefusedError](m.try(key))
				if refused == nil || refused.RetryAfter > time.Second {
					t.Fatalf("%v, key %s: %v", limit, key, refused)
				}
				time.Sleep(refused.RetryAfter)
				must(t, m.try(key))
			}
		})
	}
}

func TestManyLeasesAreRenewedAndHoldUpNoCaller(t *testing.T) {
	inFleet(t, 2, core.Policy{core.Semaphore(1)}, func(t *testing.T, f *fleet) {
		const leases = 3000
		a, b := f.members[0], f.members[1]
		var wg sync.WaitGroup
		for i := range leases {
			wg.Go(func() { a.acquire(strconv.Itoa(i)) })
		}
		wg.Wait()
		const roundTrip = 20 * time.Millisecond
		a.roundTrip.Store(int64(roundTrip))
		for start := time.Now(); time.Since(start) < 12*time.Second; {
			asked := time.Now()
			a.remaining(key)
			equal(t, "a call waited for one batch at most", time.Since(asked) <= 2*roundTrip, true)
		}
		b.burstOnMany(leases, 1, 0)
		equal(t, "local decisions", a.Stats().LocalDecisions+b.Stats().LocalDecisions, 0)
	})
}

func TestARequestDoesNotWaitForTheBatchBeforeIt(t *testing.T) {
	for name, keyOf := range map[string]func(int) string{"many keys": strconv.Itoa, "one key": func(int) string { return key }} {
		inFleet(t, 0, core.Policy{core.PerSecond(100_000)}, func(t *testing.T, f *fleet) {
			const roundTrip, warmUp = 20 * time.Millisecond, 300
			m := f.start()
			m.roundTrip.Store(int64(roundTrip))
			var wg sync.WaitGroup
			for i := range 2 * warmUp {
				time.Sleep(time.Millisecond)
				wg.Go(func() {
					start := time.Now()
					if err := m.try(keyOf(i)); err != nil || i >= warmUp && time.Since(start) > roundTrip*11/10 {
						t.Errorf("%s: call %d took %v, error %v", name, i, time.Since(start), err)
					}
				})
				equal(t, "connections are left for the client's other users", m.flying.Load() < 18, true)
			}
			wg.Wait()
		})
	}
}

func TestCloseFreesSlotsAtOnce(t *testing.T) {
	inFleet(t, 2, core.Policy{core.Semaphore(2)}, func(t *testing.T, f *fleet) {
		a, b := f.members[0], f.members[1]
		first, _ := a.acquire(key), a.acquire(key)
		must(t, a.store.Close())
		equal(t, "free slots", b.remaining(key), 2)
		first.Release()
		a.reported()
	})
}

func TestCloseSaysWhatIsLost(t *testing.T) {
	inFleet(t, 1, core.Policy{core.PerHour(5)}, func(t *testing.T, f *fleet) {
		m := f.members[0]
		m.set(unreachable)
		must(t, m.try(key))
		time.Sleep(time.Second)
		must(t, m.store.Close())
		equal(t, "the log", strings.Contains(m.log.all()[1], "limiter=api keys=1"), true)
	})
}

func TestDifferentPartitionsAreLogged(t *testing.T) {
	inFleet(t, 1, core.Policy{core.PerHour(1)}, func(t *testing.T, f *fleet) {
		odd := join(t, dialVirtual(f.addr, virtualClock(func() time.Duration { return 0 })), redisstore.Options{Partitions: 8}, f.policy...)
		time.Sleep(5 * time.Second)
		for r, want := range map[*replica]string{odd: "here=8 there=16", f.members[0].replica: "here=16 there=8"} {
			if lines := r.log.all(); len(lines) != 1 || !strings.Contains(lines[0], "Options.Partitions") || !strings.Contains(lines[0], want) {
				t.Errorf("the log is %q, want one line with %q", lines, want)
			}
		}
	})
}
