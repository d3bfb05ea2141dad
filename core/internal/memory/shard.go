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
	uncappedUntil              int64  // when the last state that was set aside expires

	dir      []*segment // by the top bits of the hash; neighbours may used a segment
	registry registry
	extras   map[uint64]*limits.Extra // by entry hash
}

// A loadedState is an entry unpacked to work on. It is good until the shard's next save.
type loadedState struct {
	limits.State
	key   Key
	limit *limits.Compiled
	entry *entry // nil if the key is not stored

	// What saving it must do besides: see carry.go.
	uncapped *loadedState
	restored *entry
}

func entryHash(key Key, lim *limits.Compiled) uint64 { return (uint64(key) ^ lim.Salt) | 1 }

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

// load reads the state of c.key, in terms of c.limit.
func (sh *shard) load(ls *loadedState) {
	lim := ls.limit
	if sh.loadAsStored(ls); ls.limit != lim {
		sh.carryOver(ls, lim)
	}
}

// loadAsStored is load, but sets c.limit to the limit that the state was last used under. A permit
// settles this way, so that one from before a change of limit does not bring the old one back.
func (sh *shard) loadAsStored(ls *loadedState) {
	e := sh.find(entryHash(ls.key, ls.limit))
	if e == nil {
		ls.Until = sh.now
		sh.restoreUncapped(ls)
		return
	}
	ls.entry, ls.Until, ls.Count = e, e.until, e.count()
	inUse := e.until > sh.now
	if inUse {
		ls.limit = sh.registry.at(e.limitID())
	}
	if ls.limit.UsesExtra() {
		// Advancing changes the Extra in place, so the entry must follow even if the loadedState is never saved.
		ls.Extra = sh.extras[e.hash]
		ls.limit.Advance(&ls.State, sh.now)
		e.set(ls.Until, ls.Count, e.limitID())
	} else {
		ls.limit.Advance(&ls.State, sh.now)
	}
	if !inUse {
		sh.restoreUncapped(ls)
	}
}

func (t *Table) save(sh *shard, ls *loadedState) {
	if ls.restored != nil {
		ls.restored.until = sh.now
	}
	e := ls.entry
	switch {
	case e == nil && ls.Until <= sh.now:
		return
	case e == nil:
		id := sh.registry.ref(ls.limit, &t.shapeCounts)
		e = t.insert(sh, ls, sh.registry.refs[id].shapeCount)
		e.set(ls.Until, ls.Count, id)
	case sh.registry.at(e.limitID()) != ls.limit:
		sh.registry.unref(e.limitID())
		e.set(ls.Until, ls.Count, sh.registry.ref(ls.limit, &t.shapeCounts))
	default:
		e.set(ls.Until, ls.Count, e.limitID())
	}
	if ls.Extra != nil && sh.extras[e.hash] == nil {
		if sh.extras == nil {
			sh.extras = map[uint64]*limits.Extra{}
		}
		sh.extras[e.hash] = ls.Extra
	}
	if ls.uncapped != nil {
		t.saveUncapped(sh, ls.uncapped)
	}
}

// insert returns a new entry for the loadedState, evicting another if its shape has all that it may.
func (t *Table) insert(sh *shard, ls *loadedState, shapeCount *atomic.Int64) *entry {
	hash := entryHash(ls.key, ls.limit)
	if sh.dir == nil {
		sh.dir = []*segment{{entries: newEntries(0)}}
	}
	seg := sh.dir[sh.dirIndex(hash)]
	if shapeCount.Load() < t.maxKeys || !sh.evictFor(seg, ls, shapeCount) {
		shapeCount.Add(1)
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
	width := len(sh.dir) >> seg.depth
	start := sh.dirIndex(hash) &^ (width - 1)
	upper := seg.split()
	copy(sh.dir[start+width/2:], slices.Repeat([]*segment{upper}, width/2))
}

// forget lets go of what an entry refers to.
func (sh *shard) forget(e *entry) {
	if sh.registry.at(e.limitID()).UsesExtra() {
		delete(sh.extras, e.hash)
	}
	sh.registry.unref(e.limitID())
}
