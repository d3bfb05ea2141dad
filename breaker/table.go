package breaker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// A table holds a Transport's circuits, at most MaxCircuits of them.
type table struct {
	cfg *Config

	mu    sync.RWMutex
	byKey map[string]*circuit
	made  uint64 // circuits ever made: a clock for recency that costs nothing to read

	totals counters
}

// find returns the key's circuit, or nil.
func (t *table) find(key []byte) *circuit {
	t.mu.RLock()
	defer t.mu.RUnlock()
	c := t.byKey[string(key)]
	if c != nil && c.lastUsed.Load() != t.made {
		c.lastUsed.Store(t.made)
	}
	return c
}

// get returns the key's circuit, making it if need be.
func (t *table) get(key []byte) (*circuit, error) {
	if c := t.find(key); c != nil {
		return c, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.byKey[string(key)]; c != nil {
		return c, nil
	}
	if len(t.byKey) >= t.cfg.MaxCircuits {
		t.forgetSome()
	}
	if len(t.byKey) >= t.cfg.MaxCircuits {
		return nil, fmt.Errorf("%w: all %d circuits are forced", ErrBusy, len(t.byKey))
	}
	c := newCircuit(string(key), t.cfg, &t.totals)
	c.lastUsed.Store(t.made)
	t.made++
	t.byKey[c.key] = c
	return c, nil
}

func (t *table) all() []*circuit {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Values(t.byKey))
}

// worth ranks circuits by what is lost in forgetting them.
type worth int

const (
	worthNothing worth = iota // idle, and closed or long past its open time
	worthOpen                 // keeps calls from a failing upstream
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
	case c.state != Closed && now.Sub(c.nextProbe) < c.cfg.MaxOpenFor:
		return worthOpen
	}
	return worthNothing
}

// forgetSome drops the circuits of least worth, and among equals the least recently used. Dropping a
// sixteenth of the table at once spreads the cost of the scan, and leaves newcomers room to stay
// until they have shown how their upstreams behave.
func (t *table) forgetSome() {
	type candidate struct {
		key      string
		worth    worth
		lastUsed uint64
	}
	now := time.Now()
	candidates := make([]candidate, 0, len(t.byKey))
	for key, c := range t.byKey {
		candidates = append(candidates, candidate{key, c.worth(now), c.lastUsed.Load()})
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.worth, b.worth), cmp.Compare(a.lastUsed, b.lastUsed))
	})
	for i, c := range candidates[:max(1, len(candidates)/16)] {
		if c.worth == worthForced || c.worth == worthBusy && i > 0 {
			return
		}
		delete(t.byKey, c.key)
	}
}
