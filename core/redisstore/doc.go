// Package redisstore shares limits between processes through Redis or Valkey: a single server, a
// Sentinel set or a cluster.
//
//	store := redisstore.New(redis.NewClient(&redis.Options{Addr: "redis:6379"}), redisstore.Options{})
//	defer store.Close()
//	api := core.MustNew(core.Config{Name: "api", Policy: core.Policy{core.PerSecond(10)}, Store: store})
//
// # Decisions
//
// One atomic script decides a whole policy, on Redis's clock, so the limits are exact however many
// processes ask. Calls that are waiting at the same moment share a script call; a call on its own is
// sent at once. A key that Redis has just refused is refused from a local copy of its state, and
// asked about again within 250 ms.
//
// # Without Redis
//
// A call waits for an answer from Redis for at most [Options].Timeout. Without one, the process decides
// from its copy, on its share of the limit, so the fleet admits at most about twice the limit. It charges
// Redis when that answers again; what it owes is in memory, and is lost if it ends first. A limiter with
// FailClosed set returns core.ErrUnavailable instead.
//
// Processes count each other through Redis, on a timer, from when a Store gets its first limiter until
// [Store.Close].
package redisstore
