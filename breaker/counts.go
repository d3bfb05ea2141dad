package breaker

import "sync/atomic"

// Counts only ever grow. Each attempt adds to at most one of the first three.
type Counts struct {
	Successes uint64 // counted when the response body ends or is closed
	Failures  uint64
	Refusals  uint64 // by the circuit's state, MaxInFlight, FollowLimits or the Limiter
	Retries   uint64 // attempts sent after a call's first
}

type counter int

const (
	successes counter = iota
	failures
	refusals
	retries
	counterKinds
)

type counters [counterKinds]atomic.Uint64

func (c *counters) addTo(sum Counts) Counts {
	sum.Successes += c[successes].Load()
	sum.Failures += c[failures].Load()
	sum.Refusals += c[refusals].Load()
	sum.Retries += c[retries].Load()
	return sum
}

func (c *circuit) count(kind counter) {
	c.counts[kind].Add(1)
	if heir := c.heir.Load(); heir != nil {
		c.bequeath(heir)
	}
}

// bequeath moves a forgotten circuit's counts to heir, and with them those of calls still under way.
func (c *circuit) bequeath(heir *counters) {
	c.heir.Store(heir)
	for kind := range counterKinds {
		heir[kind].Add(c.counts[kind].Swap(0))
	}
}
