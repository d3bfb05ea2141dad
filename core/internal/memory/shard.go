package memory

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/core/internal/limits"
)

// A shard is two cache lines: one that every call writes, and one that most calls only read.
type shard struct {
	mu                         sync.Mutex
	now                        int64
	admitted, refused, evicted uint64
	sweepAt                    int64
	sweepFrom                  uint64 // a hash in the segment to sweep next
	asideUntil                 int64  // when the last state that was set aside expires

	dir    []*segment // by the top bits of the hash; neighbours may share a segment
	specs  specTable
	extras map[uint64]*limits.Extra // by entry hash
}

// A cell is an entry unpacked to work on. It is good until the shard's next save.
type cell struct {
	limits.State
	key   Key
	spec  *limits.Spec
	entry *entry // nil if the key is not stored

	// What saving it must do besides: see carry.go.
	capped    *cell
	takenBack *entry
}

func entryHash(key Key, s *limits.Spec) uint64 { return (uint64(key) ^ s.Salt) | 1 }

func (sh *shard) dirIndex(hash uint64) int {
	i, _ := bits.Mul64(hash, uint64(len(sh.dir)))
	return int(i)
}

func (sh *shard) find(hash uint64) *entry {
	if len(sh.dir) == 0 {
		return nil
	}
	return sh.dir[sh.dirIndex(hash)].find(hash)
}

// load reads the state of c.key, in terms of c.spec.
func (sh *shard) load(c *cell) {
	s := c.spec
	if sh.loadAsStored(c); c.spec != s {
		sh.carryOver(c, s)
	}
}

// loadAsStored is load, but sets c.spec to the limit that the state was last used under. A permit
// settles this way, so that one from before a change of limit does not bring the old one back.
func (sh *shard) loadAsStored(c *cell) {
	e := sh.find(entryHash(c.key, c.spec))
	if e == nil {
		c.Until = sh.now
		sh.takeBack(c)
		return
	}
	c.entry, c.Until, c.Count = e, e.until, e.count()
	inUse := e.until > sh.now
	if inUse {
		c.spec = sh.specs.at(e.specID())
	}
	if hasExtra(c.spec) {
		// Advancing changes the Extra in place, so the entry must follow even if the cell is never saved.
		c.Extra = sh.extras[e.hash]
		c.spec.Advance(&c.State, sh.now)
		e.set(c.Until, c.Count, e.specID())
	} else {
		c.spec.Advance(&c.State, sh.now)
	}
	if !inUse {
		sh.takeBack(c)
	}
}

func hasExtra(s *limits.Spec) bool { return s.Kind == limits.Sliding || s.Kind == limits.Leaky }

func (t *Table) save(sh *shard, c *cell) {
	if c.takenBack != nil {
		c.takenBack.until = sh.now
	}
	e := c.entry
	switch {
	case e == nil && c.Until <= sh.now:
		return
	case e == nil:
		id := sh.specs.ref(c.spec, &t.counts)
		e = t.insert(sh, c, sh.specs.refs[id].ofShape)
		e.set(c.Until, c.Count, id)
	case sh.specs.at(e.specID()) != c.spec:
		sh.specs.unref(e.specID())
		e.set(c.Until, c.Count, sh.specs.ref(c.spec, &t.counts))
	default:
		e.set(c.Until, c.Count, e.specID())
	}
	if c.Extra != nil && sh.extras[e.hash] == nil {
		if sh.extras == nil {
			sh.extras = map[uint64]*limits.Extra{}
		}
		sh.extras[e.hash] = c.Extra
	}
	if c.capped != nil {
		t.setAside(sh, c.capped)
	}
}

// insert returns a new entry for the cell, evicting another if its shape has all that it may.
func (t *Table) insert(sh *shard, c *cell, ofShape *atomic.Int64) *entry {
	hash := entryHash(c.key, c.spec)
	if sh.dir == nil {
		sh.dir = []*segment{{entries: newEntries(0)}}
	}
	seg := sh.dir[sh.dirIndex(hash)]
	if ofShape.Load() < t.maxKeys || !sh.evictFor(seg, c, ofShape) {
		ofShape.Add(1)
	}
	if seg.crowded() {
		sh.expire(seg)
		if seg.len >= maxSegmentLen {
			sh.split(seg, hash)
			seg = sh.dir[sh.dirIndex(hash)]
		} else {
			seg.resize()
		}
	}
	return seg.add(entry{hash: hash})
}

// split shares a segment's entries with a new one, by one more bit of their hashes.
func (sh *shard) split(seg *segment, hash uint64) {
	if len(sh.dir) == 1<<seg.depth {
		doubled := make([]*segment, 2*len(sh.dir))
		for i := range doubled {
			doubled[i] = sh.dir[i/2]
		}
		sh.dir = doubled
	}
	span := len(sh.dir) >> seg.depth
	start := sh.dirIndex(hash) &^ (span - 1)
	upper := seg.split()
	copy(sh.dir[start+span/2:], slices.Repeat([]*segment{upper}, span/2))
}

// forget lets go of what an entry refers to.
func (sh *shard) forget(e *entry) {
	if hasExtra(sh.specs.at(e.specID())) {
		delete(sh.extras, e.hash)
	}
	sh.specs.unref(e.specID())
}
