package memory

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/core/internal/limits"
)

// This file loads and saves the state of one key under one limit. A shard finds the entry by
// extendible hashing: the top bits of its hash index a directory of segments, and a segment that grows
// too large splits in two. Everything here needs the shard's lock.

// A shard holds every entry of the keys that hash to it. Its fields fill two cache lines: one that
// every call writes, and one that most calls only read.
type shard struct {
	mu                         sync.Mutex
	now                        int64 // the time of the latest call; never goes back
	admitted, refused, evicted uint64
	sweepAt                    int64  // when the next sweep is due
	sweepFrom                  uint64 // a hash in the segment to sweep next
	uncappedUntil              int64  // when the last Uncapped state expires: see carryover.go

	dir      []*segment // by the top bits of the hash; neighbours may share a segment
	registry registry
	calendar *calendar // see aligned.go
}

// A loadedState is an entry unpacked into a limits.State, to be changed and then saved. It is valid only
// until the shard's next save, which may move entries.
type loadedState struct {
	limits.State
	key   Key
	limit *limits.Compiled
	entry *entry // nil if the key is not stored

	extraStored bool // the segment already has the State's Extra
	refused     bool // the limit has just refused the key, which save records: see evict.go

	// Further work for save after a change of numbers: see carryover.go.
	uncapped *loadedState // the state from before a cap, to be stored too
	restored *entry       // an Uncapped entry that has been read back, to be expired
}

// entryHash identifies a key's entry for a limit. It is never 0, which marks an empty entry.
func entryHash(key Key, lim *limits.Compiled) uint64 { return saltedHash(key, lim.Salt) }

func saltedHash(key Key, salt uint64) uint64 { return (uint64(key) ^ salt) | 1 }

func (sh *shard) dirIndex(hash uint64) int {
	i, _ := bits.Mul64(hash, uint64(len(sh.dir)))
	return int(i)
}

func (sh *shard) segment(hash uint64) *segment { return sh.dir[sh.dirIndex(hash)] }

func (sh *shard) find(hash uint64) *entry {
	if len(sh.dir) == 0 {
		return nil
	}
	return sh.segment(hash).find(hash)
}

// load fills ls with the present state of ls.key under ls.limit. If the state was last used under
// other numbers, it is converted.
func (sh *shard) load(ls *loadedState) {
	lim := ls.limit
	if sh.loadAsStored(ls); ls.limit != lim {
		sh.carryOver(ls, lim)
	}
}

// loadAsStored is load without the conversion: it sets ls.limit to the limit that the state was last
// used under. Settle uses it, so that releasing a permit from before an update does not convert the
// state back to the old numbers.
func (sh *shard) loadAsStored(ls *loadedState) {
	var seg *segment
	var e *entry
	if hash := entryHash(ls.key, ls.limit); len(sh.dir) > 0 {
		seg = sh.segment(hash)
		e = seg.find(hash)
	}
	if e == nil {
		ls.Until = sh.now
		sh.placeWindow(ls)
		sh.restoreUncapped(ls)
		return
	}
	ls.entry, ls.Until, ls.Count = e, e.until, e.count()
	inUse := e.until > sh.now
	if inUse {
		ls.limit, ls.WindowEnd = sh.registry.at(e.limitID()), e.until
	}
	if ls.limit.UsesExtra() {
		// Advance changes the Extra in place, so the entry must be updated to match even if ls is
		// never saved.
		ls.Extra = seg.extras[e.hash]
		ls.extraStored = ls.Extra != nil
		ls.limit.Advance(&ls.State, sh.now)
		e.set(ls.Until, ls.Count, sh.now)
	} else {
		ls.limit.Advance(&ls.State, sh.now)
	}
	if !inUse {
		sh.placeWindow(ls)
		sh.restoreUncapped(ls)
	}
}

// save writes ls back to its entry. A key with no entry gets one, unless it has used nothing.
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
		e.setLimitID(id)
	case sh.registry.at(e.limitID()) != ls.limit:
		old, id := e.limitID(), sh.registry.ref(ls.limit, &t.shapeCounts)
		if from, to := sh.registry.refs[old].shapeCount, sh.registry.refs[id].shapeCount; from != to {
			from.Add(-1)
			to.Add(1)
		}
		sh.registry.unref(old)
		e.setLimitID(id)
	}
	if e.set(ls.Until, ls.Count, sh.now); ls.refused || ls.limit.IsBan() {
		e.raise(refused)
	}
	if ls.Extra != nil && !ls.extraStored {
		sh.segment(e.hash).setExtra(e.hash, ls.Extra)
	}
	if ls.uncapped != nil {
		t.saveUncapped(sh, ls.uncapped)
	}
}

// insert returns a new entry for ls. If the limit's shape already has maxKeys entries, it first tries
// to evict one.
func (t *Table) insert(sh *shard, ls *loadedState, shapeCount *atomic.Int64) *entry {
	hash := entryHash(ls.key, ls.limit)
	if sh.dir == nil {
		sh.dir = []*segment{{entries: newEntries(0)}}
	}
	seg := sh.segment(hash)
	if shapeCount.Load() < t.maxKeys || !sh.evictFor(seg, ls, shapeCount) {
		shapeCount.Add(1)
	}
	if seg.crowded() {
		sh.expire(seg)
		if seg.len >= maxSegmentLen {
			sh.split(seg, hash)
			seg = sh.segment(hash)
		} else {
			seg.resize()
		}
	}
	return seg.add(entry{hash: hash})
}

// split divides the segment that holds the hash in two, doubling the directory if it has to.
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

// drop removes the segment's i-th entry, with its Extra and its reference to its limit.
func (sh *shard) drop(seg *segment, i int) {
	e := &seg.entries[i]
	if len(seg.extras) > 0 && sh.registry.at(e.limitID()).UsesExtra() {
		delete(seg.extras, e.hash)
	}
	sh.registry.unref(e.limitID())
	seg.remove(i)
}
