package memory

import (
	"slices"

	"github.com/sluice/sluice/core/internal/limits"
)

// This file is the lowest level of the Table: a small open-addressing hash table of fixed-size
// entries. The shard's lock guards it.

// An entry is one key's use of one limit, in 24 bytes.
type entry struct {
	hash   uint64 // of the key and the limit's shape; 0 if the entry is empty
	until  int64  // State.Until
	packed uint64 // from the top: a limitID in 22 bits, a standing in 2, and State.Count in 40
}

const (
	standingShift = 40
	limitIDShift  = 42

	countMask    = limits.MaxCount
	standingMask = 1<<limitIDShift - 1<<standingShift
)

func (e *entry) count() int64       { return int64(e.packed & countMask) }
func (e *entry) standing() standing { return standing(e.packed & standingMask >> standingShift) }
func (e *entry) limitID() limitID   { return limitID(e.packed >> limitIDShift) }

func (e *entry) setStanding(s standing) { e.packed = e.packed&^standingMask | uint64(s)<<standingShift }
func (e *entry) setLimitID(id limitID) {
	e.packed = e.packed&(standingMask|countMask) | uint64(id)<<limitIDShift
}

// raise gives the entry a standing, unless it has a higher one.
func (e *entry) raise(s standing) {
	if e.standing() < s {
		e.setStanding(s)
	}
}

// set stores a state. An entry that had expired by now starts again as a newcomer.
func (e *entry) set(until, count, now int64) {
	if e.until <= now {
		e.setStanding(newcomer)
	}
	e.until, e.packed = until, e.packed&^countMask|uint64(count)
}

// A segment is a small hash table with linear probing. It grows from 80% load to 60%, by a third, and
// those small steps are what hold a key to about 36 bytes at any size.
type segment struct {
	entries []entry
	len     int
	depth   int   // how many top bits all of its hashes have in common
	sweptAt int64 // when its expired entries were last dropped

	extras     map[uint64]*limits.Extra // by entry hash; nil until an entry has one
	mostExtras int                      // the most that extras has held, which is what it keeps room for
}

const (
	maxSegmentLen = 800 // a crowded segment this long splits; so none is much over 32 KB
	minSegmentCap = 8
)

// newEntries returns room for n entries at 60% load, plus whatever the allocator rounds that up by.
func newEntries(n int) []entry {
	entries := slices.Grow([]entry(nil), max(n*5/3, minSegmentCap))
	return entries[:cap(entries)]
}

func (seg *segment) crowded() bool { return (seg.len+1)*5 > len(seg.entries)*4 }
func (seg *segment) sparse() bool  { return len(seg.entries) > 4*(seg.len+minSegmentCap) }

// home is where the search for a hash starts. It uses bits that chose neither shard nor segment.
func (seg *segment) home(hash uint64) int {
	return int(uint64(uint32(hash>>8)) * uint64(len(seg.entries)) >> 32)
}

func (seg *segment) next(i int) int {
	if i++; i == len(seg.entries) {
		return 0
	}
	return i
}

func (seg *segment) find(hash uint64) *entry {
	for i := seg.home(hash); ; i = seg.next(i) {
		switch e := &seg.entries[i]; e.hash {
		case hash:
			return e
		case 0:
			return nil
		}
	}
}

func (seg *segment) add(e entry) *entry {
	i := seg.home(e.hash)
	for seg.entries[i].hash != 0 {
		i = seg.next(i)
	}
	seg.entries[i] = e
	seg.len++
	return &seg.entries[i]
}

// remove deletes the entry at index gap, and shifts later entries back so that no search stops at the
// hole before reaching its entry. Pointers to the segment's entries are then invalid.
func (seg *segment) remove(gap int) {
	for i := seg.next(gap); seg.entries[i].hash != 0; i = seg.next(i) {
		if seg.distance(seg.home(seg.entries[i].hash), i) >= seg.distance(gap, i) {
			seg.entries[gap], gap = seg.entries[i], i
		}
	}
	seg.entries[gap] = entry{}
	seg.len--
}

func (seg *segment) distance(from, to int) int {
	if to < from {
		to += len(seg.entries)
	}
	return to - from
}

// resize grows or shrinks the segment to 60% load.
func (seg *segment) resize() {
	old := seg.entries
	seg.entries, seg.len = newEntries(seg.len), 0
	for _, e := range old {
		if e.hash != 0 {
			seg.add(e)
		}
	}
}

// split moves the entries whose next hash bit is set to a new segment.
func (seg *segment) split() *segment {
	old, bit, moving := seg.entries, uint64(1)<<(63-seg.depth), 0
	for _, e := range old {
		if e.hash&bit != 0 {
			moving++
		}
	}
	seg.depth++
	upper := &segment{entries: newEntries(moving), depth: seg.depth, sweptAt: seg.sweptAt}
	seg.entries, seg.len = newEntries(seg.len-moving), 0
	for _, e := range old {
		if e.hash&bit != 0 {
			upper.add(e)
		} else if e.hash != 0 {
			seg.add(e)
		}
	}
	for hash, extra := range seg.takeExtras() {
		if hash&bit != 0 {
			upper.setExtra(hash, extra)
		} else {
			seg.setExtra(hash, extra)
		}
	}
	return upper
}

func (seg *segment) setExtra(hash uint64, extra *limits.Extra) {
	if seg.extras == nil {
		seg.extras = map[uint64]*limits.Extra{}
	}
	seg.extras[hash] = extra
	seg.mostExtras = max(seg.mostExtras, len(seg.extras))
}

// takeExtras returns the segment's extras, and leaves it with none.
func (seg *segment) takeExtras() map[uint64]*limits.Extra {
	extras := seg.extras
	seg.extras, seg.mostExtras = nil, 0
	return extras
}

// shrink gives back the room that a mostly empty segment does not need. A Go map never shrinks, so the
// extras move to a new one.
func (seg *segment) shrink() {
	if seg.sparse() {
		seg.resize()
	}
	if 4*len(seg.extras) < seg.mostExtras {
		for hash, extra := range seg.takeExtras() {
			seg.setExtra(hash, extra)
		}
	}
}
