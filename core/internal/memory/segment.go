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
	packed uint64 // a limitID in the top 24 bits, State.Count in the low 40
}

const countBits = 40

func (e *entry) count() int64     { return int64(e.packed & limits.MaxCount) }
func (e *entry) limitID() limitID { return limitID(e.packed >> countBits) }

func (e *entry) set(until, count int64, id limitID) {
	e.until, e.packed = until, uint64(id)<<countBits|uint64(count)
}

// A segment is a small hash table with linear probing. It grows from 80% load to 60%, by a third, and
// those small steps are what hold a key to about 36 bytes at any size.
type segment struct {
	entries []entry
	len     int
	depth   int   // how many top bits all of its hashes have in common
	sweptAt int64 // when its expired entries were last dropped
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
	return upper
}
