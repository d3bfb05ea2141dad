package redisstore_test

import (
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

// burstOnMany makes the calls for each of many keys at once, and checks how many are admitted.
func (r *replica) burstOnMany(keys, calls, want int) {
	r.t.Helper()
	var wg sync.WaitGroup
	for i := range keys {
		wg.Go(func() {
			if got := r.burst(strconv.Itoa(i), calls); got != want {
				r.t.Errorf("key %d: %d admitted, want %d", i, got, want)
			}
		})
	}
	wg.Wait()
}

func TestClusterEnforcesAWholePolicyOnEveryNode(t *testing.T) {
	t.Parallel()
	const keys = 300
	cluster := redistest.Must(t, redistest.StartCluster)
	cfg := core.Config{Policy: core.Policy{core.PerHour(5), core.FixedWindow(3, time.Hour)}, FailClosed: true}
	a, b := joinWith(t, cluster.Client(), patient, cfg), joinWith(t, cluster.Client(), patient, cfg)
	a.burstOnMany(keys, 2, 2)
	b.burstOnMany(keys, 2, 1)
	must(t, b.Update(core.Policy{core.PerHour(5), core.FixedWindow(9, time.Hour)}, nil))
	b.burstOnMany(keys, 4, 2)
	for _, node := range cluster.Nodes {
		if n := len(userKeys(t, node.Admin)); n < keys/4 {
			t.Errorf("a node has only %d of %d keys", n, keys)
		}
	}
}

func TestClusterStaysExactWhileASlotMoves(t *testing.T) {
	t.Parallel()
	const keys = 40
	ctx, cluster := t.Context(), redistest.Must(t, redistest.StartCluster)
	opts := redisstore.Options{Timeout: patient.Timeout, Partitions: 1} // whose slot is on the middle node
	r := joinWith(t, cluster.Client(), opts, core.Config{Policy: core.Policy{core.PerHour(6), core.FixedWindow(9, time.Hour)}, FailClosed: true})
	r.burstOnMany(keys, 1, 1)

	from, to := cluster.Nodes[1], cluster.Nodes[0]
	stored := userKeys(t, from.Admin)
	equal(t, "keys on the middle node", len(stored), keys)
	slot := from.Admin.ClusterKeySlot(ctx, stored[0]).Val()
	move := func(keys []string) {
		host, port, _ := net.SplitHostPort(to.Addr)
		for _, k := range keys {
			must(t, from.Admin.Migrate(ctx, host, port, k, 0, 10*time.Second).Err())
		}
	}
	must(t, to.Admin.Do(ctx, "cluster", "setslot", slot, "importing", from.NodeID()).Err())
	must(t, from.Admin.Do(ctx, "cluster", "setslot", slot, "migrating", to.NodeID()).Err())
	move(stored[:keys/2])
	r.burstOnMany(keys, 2, 2)
	equal(t, "admitted of a new key", r.burst(key, 9), 6)
	move(from.Admin.ClusterGetKeysInSlot(ctx, int(slot), 1000).Val())
	r.burstOnMany(keys, 1, 1)
	for _, node := range cluster.Nodes {
		must(t, node.Admin.Do(ctx, "cluster", "setslot", slot, "node", to.NodeID()).Err())
	}
	r.burstOnMany(keys, 5, 2)
	r.reported()
}

func TestClusterFailover(t *testing.T) {
	t.Parallel()
	const keys = 100
	ctx, cluster := t.Context(), redistest.Must(t, redistest.StartCluster)
	master := cluster.Nodes[0]
	successor, err := cluster.AddReplica(master)
	must(t, err)
	r := joinWith(t, cluster.Client(), brisk, core.Config{Policy: core.Policy{core.PerHour(2)}, FailClosed: true})
	r.burstOnMany(keys, 1, 1)
	lost := awaitCopy(t, master, successor)

	master.Kill()
	var shared atomic.Int32
	var wg sync.WaitGroup
	for i := range keys {
		wg.Go(func() {
			if _, err := r.Peek(ctx, core.Request{Key: strconv.Itoa(i)}); err == nil {
				shared.Add(1)
			}
		})
	}
	wg.Wait()
	r.reported(core.StoreDown)
	equal(t, "keys still shared on the other nodes", int(shared.Load()), keys-lost)

	must(t, successor.Admin.Do(ctx, "cluster", "failover", "takeover").Err())
	r.reported(core.StoreDown, core.StoreUp)
	r.burstOnMany(keys, 3, 1)
}

// awaitCopy waits until the replica has all of the master's keys, and returns their number.
func awaitCopy(t *testing.T, master, replica *redistest.Server) int {
	keys := len(userKeys(t, master.Admin))
	eventually(t, "replication", func() bool { return len(userKeys(t, replica.Admin)) == keys })
	return keys
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	set := redistest.Must(t, redistest.StartSentinelSet)
	r := join(t, set.Client(), redisstore.Options{Timeout: 300 * time.Millisecond}, core.PerHour(3))
	equal(t, "admitted", r.burst(key, 2), 2)
	eventually(t, "the key to be written", func() bool { return awaitCopy(t, set.Master, set.Replica) > 0 })

	set.Master.Kill()
	r.noticesOutage()
	r.reported(core.StoreDown, core.StoreUp)
	other := join(t, dial(set.Replica.Addr), patient, core.PerHour(3))
	equal(t, "what the new master has", other.remaining(key), 1)
	equal(t, "admitted", r.burst(key, 5), 1)
	other.comesTo(key, 0)
}

// A release empties the key's value, and a take in the same call writes it again.
func TestASemaphoreChangesHandsWhileItsSlotMoves(t *testing.T) {
	t.Parallel()
	ctx, cluster := t.Context(), redistest.Must(t, redistest.StartCluster)
	r := joinWith(t, cluster.Client(), redisstore.Options{Timeout: patient.Timeout, Partitions: 1},
		core.Config{Policy: core.Policy{core.Semaphore(1)}, FailClosed: true})
	permit := r.acquire(key)
	from, to := cluster.Nodes[1], cluster.Nodes[0]
	slot := from.Admin.ClusterKeySlot(ctx, userKeys(t, from.Admin)[0]).Val()
	must(t, to.Admin.Do(ctx, "cluster", "setslot", slot, "importing", from.NodeID()).Err())
	must(t, from.Admin.Do(ctx, "cluster", "setslot", slot, "migrating", to.NodeID()).Err())

	must(t, from.Freeze()) // so that both wait behind another batch
	var wg sync.WaitGroup
	for _, call := range []func(){func() { r.remaining("other") }, permit.Release, func() { r.acquire(key) }} {
		wg.Go(call)
		time.Sleep(100 * time.Millisecond)
	}
	must(t, from.Thaw())
	wg.Wait()
	equal(t, "free slots", r.remaining(key), 0)
	r.reported()
}
