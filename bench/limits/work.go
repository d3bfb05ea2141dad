// Package limits times the in-memory limiter and its middleware beside other Go rate limiters.
package limits

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/bench/internal/measure"
)

// period is so long that a key stays stored for the whole run.
const period = 365 * 24 * time.Hour

// roomFor returns a quota that no key uses up in a run, and whose tokens come back slowly.
func roomFor(keys int) int { return min(1e10/keys, 1e9) }

// texts returns n distinct texts in a shuffled order. They lie in memory in that order, so that
// fetching them costs no contestant a cache miss.
func texts(n int, text func(i int) string) []string {
	var all strings.Builder
	ends := make([]int, n)
	for i, k := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
		all.WriteString(text(k))
		ends[i] = all.Len()
	}
	out, start := make([]string, n), 0
	for i, end := range ends {
		out[i], start = all.String()[start:end], end
	}
	return out
}

func ipv4(i int) string {
	return netip.AddrFrom4([4]byte{100, byte(i >> 16), byte(i >> 8), byte(i)}).String()
}

func ipv6(i int) string { return fmt.Sprintf("2001:db8:%x:%x::7", 0x1000+i>>14, 0x1000+i&0x3fff) }

// A decider is a limiter under test. It reports whether a call for the key is admitted.
type decider func(key string) bool

// An entrant is a limiter that is yet to be given its quota.
type entrant struct {
	name string
	// open returns a limiter of n per period, as a function that makes one decider for each thread.
	open func(n int) func() decider
}

func shared(d decider) func() decider { return func() decider { return d } }

// A job is a way to call the entrants.
type job struct {
	keys    []string
	threads int
	refused bool // whether every call is refused; otherwise every call is admitted
}

// run times the entrants. It fails if one of them gave a wrong answer, and so did other work.
func (j job) run(entrants ...entrant) ([]measure.Result, error) {
	quota := roomFor(len(j.keys))
	if j.refused {
		quota = 1
	}
	var wrong atomic.Pointer[string]
	contestants := make([]measure.Contestant, len(entrants))
	for i, e := range entrants {
		deciders := e.open(quota)
		store := deciders()
		// As in a server, keys return in another order than they first came in, and in other memory.
		for _, k := range rand.New(rand.NewPCG(3, 4)).Perm(len(j.keys)) {
			store(strings.Clone(j.keys[k]))
		}
		contestants[i] = measure.Contestant{Name: e.name, Worker: func(thread int) func() {
			decide, next := deciders(), &cursor{at: thread * len(j.keys) / j.threads}
			return func() {
				if decide(j.keys[next.step(len(j.keys))]) == j.refused && e.name != bare {
					wrong.Store(&e.name)
				}
			}
		}}
	}
	results := measure.Compare(j.threads, contestants...)
	if name := wrong.Load(); name != nil {
		return nil, fmt.Errorf("%s gave a wrong answer", *name)
	}
	return results, nil
}

// A cursor has a cache line to itself, so that threads do not slow each other through the harness.
type cursor struct {
	at int
	_  [120]byte
}

func (c *cursor) step(n int) int {
	if c.at++; c.at >= n {
		c.at = 0
	}
	return c.at
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
