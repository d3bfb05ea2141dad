package breaker

import "sync/atomic"

// Counts say how attempts have ended. They only ever grow, and each attempt adds to at most one of the first three.
type Counts struct {
	Successes uint64 // counted when the response body ends or is closed
	Failures  uint64
	Refusals  uint64 // by the circuit's state, MaxInFlight, FollowLimits or the Limiter
	Retries   uint64 // attempts sent after a call's first
}

// A counter names one of the fields of Counts.
type counter int

const (
	successes counter = iota
	failures
	refusals
	retries
	counterKinds
)

// counters are Counts that many goroutines can add to.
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
	if to := c.countsGoTo.Load(); to != nil {
		c.counts.moveTo(to)
	}
}

func (c *counters) moveTo(to *counters) {
	for kind := range counterKinds {
		to[kind].Add(c[kind].Swap(0))
	}
}
