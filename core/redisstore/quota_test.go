package redisstore_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

// notices returns the warnings and bans that any replica has observed since the last call.
func (f *fleet) notices() (all []core.Event) {
	for _, m := range f.members {
		m.mu.Lock()
		all, m.notices = append(all, m.notices...), nil
		m.mu.Unlock()
	}
	return all
}

func (r *replica) adjust(key string, delta int) core.Usage {
	r.t.Helper()
	usages, err := r.Adjust(r.t.Context(), core.Request{Key: key}, delta)
	must(r.t, err)
	return usages[0]
}

func (r *replica) usage(key string) core.Usage { return r.adjust(key, 0) }

func TestAFleetWarnsOnceAndBansOnce(t *testing.T) {
	inFleet(t, 4, core.Policy{core.Monthly(100, time.UTC).WarnAt(0.8).Ban(time.Hour, 9*time.Hour)}, func(t *testing.T, f *fleet) {
		equal(t, "admitted", f.spread(key, 25), 100)
		equal(t, "the warnings", len(f.notices()), 1)
		for _, length := range []time.Duration{time.Hour, 2 * time.Hour} {
			equal(t, "admitted", f.spread(key, 25), 0)
			bans := f.notices()
			equal(t, "the bans", len(bans), 1)
			equal(t, "its length", bans[0].Usage.BannedFor, length)
			time.Sleep(length + time.Minute)
		}
		f.spread(key, 1)
		must(t, f.members[0].Reset(t.Context(), core.Request{Key: key}))
		time.Sleep(time.Second)
		equal(t, "admitted after a Reset elsewhere", f.spread(key, 1), 4)
	})
}

func TestACrossingWithoutRedisWarnsOnceAfterwards(t *testing.T) {
	inFleet(t, 2, core.Policy{core.Monthly(100, time.UTC).WarnAt(0.5)}, func(t *testing.T, f *fleet) {
		for fault := unreachable; fault < faults; fault++ {
			for name, charge := range map[string]func(key string, held *core.Permit){
				"requests":    func(key string, _ *core.Permit) { f.spread(key, 3) },
				"Adjust":      func(key string, _ *core.Permit) { f.members[0].adjust(key, 6) },
				"a late cost": func(_ string, held *core.Permit) { held.SetCost(7); held.Release() },
			} {
				key := fmt.Sprint(name, " in fault ", fault)
				f.members[1].adjust(key, 46)
				held := f.members[0].acquire(key)
				f.set(fault)
				charge(key, held)
				f.heal()
				equal(t, key+": used", f.members[1].usage(key).Used, 53)
				warnings := f.notices()
				equal(t, key+": the warnings", len(warnings), 1)
				equal(t, "its key", warnings[0].Key, key)
			}
		}
	})
}

func TestAdjustWithoutRedisIsMadeOnce(t *testing.T) {
	eachQuota(t, 100, 1, func(t *testing.T, f *fleet) {
		m := f.members[0]
		for fault := unreachable; fault < faults; fault++ {
			key := fmt.Sprint("fault ", fault)
			m.adjust(key, 50)
			f.set(fault)
			credited := m.adjust(key, -20)
			equal(t, key+": the estimate", [2]any{credited.Used, credited.Local || fault == repliesCut}, [2]any{30, true})
			m.adjust(key, 100)
			m.adjust(key, -5)
			f.heal()
			u := m.usage(key)
			equal(t, key+": afterwards", [2]any{u.Used, u.Local}, [2]any{125, false})
		}
	})
}

func TestBansWithoutRedis(t *testing.T) {
	inFleet(t, 2, core.Policy{core.FixedWindow(4, time.Minute).Ban(time.Hour, time.Hour)}, func(t *testing.T, f *fleet) {
		equal(t, "admitted", f.spread("before", 5), 4)
		f.notices()
		f.set(unreachable)
		equal(t, "admitted of a new key", f.spread("during", 5), 4)
		bans := f.notices()
		equal(t, "a ban in each process", [2]any{len(bans), bans[0].Usage.Local}, [2]any{2, true})
		time.Sleep(2 * time.Minute)
		equal(t, "admitted while banned", f.spread("before", 5)+f.spread("during", 5), 0)
		f.heal()
		equal(t, "admitted of the key that Redis banned", f.spread("before", 1), 0)
		equal(t, "admitted of the key that was banned on an estimate", f.spread("during", 1), 2)
	})
}

func TestValidLoginsWithoutRedisStartNoBan(t *testing.T) {
	inFleet(t, 8, core.Policy{core.SlidingWindow(5, time.Hour).Ban(time.Hour, time.Hour)}, func(t *testing.T, f *fleet) {
		f.set(unreachable)
		var wg sync.WaitGroup
		for range 9 {
			wg.Go(func() {
				permit, _ := f.members[0].Acquire(t.Context(), core.Request{Key: key, Provisional: true})
				time.Sleep(time.Second)
				permit.SetCost(0)
				permit.Release()
			})
		}
		wg.Wait()
		equal(t, "the bans", len(f.notices()), 0)
	})
}

// It runs in real time, in which one login's refund and another's can go in different batches.
func TestValidLoginsOnManyReplicasStartNoBan(t *testing.T) {
	t.Parallel()
	server := redistest.Must(t, redistest.Start)
	var wg sync.WaitGroup
	for range 4 {
		r := joinWith(t, dial(server.Addr), patient, core.Config{
			Policy: core.Policy{core.SlidingWindow(3, time.Hour).Ban(time.Hour, time.Hour)}, MaxWait: time.Minute,
		})
		for range 8 {
			wg.Go(func() {
				for range 60 {
					permit, err := r.Acquire(t.Context(), core.Request{Key: key, Provisional: true})
					if err != nil {
						t.Error(err)
						return
					}
					permit.SetCost(0)
					permit.Release()
				}
			})
		}
	}
	wg.Wait()
}

func TestEqualPoliciesShareAnOp(t *testing.T) {
	t.Parallel()
	client := dial(redistest.Must(t, redistest.Start).Addr)
	var most atomic.Int64
	client.AddHook(aroundScripts(func(ctx context.Context, cmds []redis.Cmder, send redis.ProcessPipelineHook) error {
		for _, cmd := range cmds {
			if ops := int64(strings.Count(fmt.Sprintf("%s", cmd.Args()[2:]), "fixed-month")); ops > most.Load() {
				most.Store(ops)
			}
		}
		return send(ctx, cmds)
	}))
	r := join(t, client, patient, core.Blocked())
	var wg sync.WaitGroup
	for i := range 200 {
		wg.Go(func() {
			policy := core.Policy{core.Monthly(9, time.FixedZone("office", 3600))}
			if _, err := r.Acquire(t.Context(), core.Request{Key: fmt.Sprint(i), Policy: policy}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	equal(t, "the most ops in a call", most.Load(), 1)
}
