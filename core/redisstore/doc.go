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
// # Outages
//
// No call waits for Redis longer than [Options].Timeout. Without an answer, the process decides from
// its copy, or returns core.ErrUnavailable if the limiter has FailClosed set. Once Redis is seen to be
// down, calls stop waiting for it until it is back. Each process is then on its own, so N processes
// can admit N times the rate.
//
// A flood is no outage. Calls beyond what a healthy Redis can answer in time get core.ErrUnavailable, and
// time that the process spends waiting for a CPU does not count against Redis.
package redisstore
