package breaker

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A table holds a Transport's circuits, at most MaxCircuits of them. Finding one takes no lock.
type table struct {
	cfg   *Config
	byKey sync.Map      // circuitKey to *circuit
	made  atomic.Uint64 // circuits ever made: a clock for recency that is cheap to read

	// newest is the circuit made last. Most clients call one upstream, and it saves them the map.
	newest atomic.Pointer[circuit]

	mu      sync.Mutex // held to change byKey
	size    int
	unowned counters // the counts that belong to no circuit in the table
}

// find returns the key's circuit, or nil.
func (t *table) find(key circuitKey) *circuit {
	c := t.newest.Load()
	if c == nil || c.splitKey != key {
		value, ok := t.byKey.Load(key)
		if !ok {
			return nil
		}
		c = value.(*circuit)
	}
	if now := t.made.Load(); c.lastUsed.Load() != now {
		c.lastUsed.Store(now)
	}
	return c
}

// get returns the key's circuit, making it if need be.
func (t *table) get(key circuitKey) (*circuit, error) {
	if c := t.find(key); c != nil {
		return c, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.find(key); c != nil {
		return c, nil
	}
	if t.size == t.cfg.MaxCircuits {
		t.forgetSome()
	}
	if t.size == t.cfg.MaxCircuits {
		return nil, fmt.Errorf("%w: all %d circuits are forced", ErrBusy, t.size)
	}
	c := newCircuit(strings.Clone(key.String()), t.cfg) // a piece of a long URL would keep all of it
	c.lastUsed.Store(t.made.Add(1) - 1)
	t.byKey.Store(c.splitKey, c)
	t.newest.Store(c)
	t.size++
	return c, nil
}

// all yields every circuit.
func (t *table) all(yield func(*circuit) bool) {
	t.byKey.Range(func(_, c any) bool { return yield(c.(*circuit)) })
}

// totals adds up on demand, so that calls to different upstreams share no counter.
func (t *table) totals() Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	sum := t.unowned.addTo(Counts{})
	for c := range t.all {
		sum = c.counts.addTo(sum)
	}
	return sum
}

// retire readies a circuit that has left the table for collection. Its counts move to the given ones,
// and so will those of its calls that are still under way.
func (c *circuit) retire(counts *counters) {
	c.countsGoTo.Store(counts)
	c.counts.moveTo(counts)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopIdleTimer()
}

// worth ranks circuits by what is lost in forgetting them.
type worth int

const (
	worthNothing worth = iota // idle, and closed or long past its open time
	worthOpen                 // keeps calls from an upstream that is failing or has no quota left
	worthBusy                 // holds calls to MaxInFlight
	worthForced               // holds an operator's order, and is never forgotten
)

func (c *circuit) worth(now time.Time) worth {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.forced:
		return worthForced
	case c.inFlight.Load() > 0:
		return worthBusy
	case c.openFor != 0 && now.Sub(c.born)-max(c.openUntil, c.nextProbe) < c.cfg.MaxOpenFor,
		c.follower != nil && c.follower.isHolding(now):
		return worthOpen
	}
	return worthNothing
}

// forgetSome drops the circuits of least worth, and among equals the least recently used. Dropping a
// sixteenth of the table at once spreads the cost of the scan, and leaves newcomers room to stay
// until they have shown how their upstreams behave.
func (t *table) forgetSome() {
	type candidate struct {
		*circuit
		worth    worth
		lastUsed uint64
	}
	now := time.Now()
	candidates := make([]candidate, 0, t.size)
	for c := range t.all {
		candidates = append(candidates, candidate{c, c.worth(now), c.lastUsed.Load()})
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.worth, b.worth), cmp.Compare(a.lastUsed, b.lastUsed))
	})
	for i, c := range candidates[:max(1, len(candidates)/16)] {
		if c.worth == worthForced || c.worth == worthBusy && i > 0 {
			return
		}
		t.newest.CompareAndSwap(c.circuit, nil)
		t.byKey.Delete(c.splitKey)
		t.size--
		c.retire(&t.unowned)
	}
}
