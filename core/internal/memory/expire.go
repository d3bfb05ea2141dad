package memory

import "time"

// This file frees the memory of expired entries. No decision depends on it, since an expired entry
// already reads as unused. It works on one segment at a time and needs no goroutine: a segment is
// swept when it fills up, and requests that lock a shard sweep its segments in rotation.

const (
	sweepEvery = int64(250 * time.Millisecond) // a busy shard sweeps one segment this often
	sweepGap   = int64(time.Second)            // and no segment more often than this
)

// expire drops a segment's expired entries.
func (sh *shard) expire(seg *segment) {
	for i := range seg.entries {
		for e := &seg.entries[i]; e.hash != 0 && e.until <= sh.now; {
			sh.registry.refs[e.limitID()].shapeCount.Add(-1)
			sh.forget(e)
			seg.remove(i)
		}
	}
	seg.sweptAt = sh.now
}

// sweep drops the expired entries of the segment that holds the hash, and shrinks it if it is mostly
// empty. It returns the first hash of the next segment, or 0 after the last segment.
func (sh *shard) sweep(hash uint64) (next uint64) {
	if sh.dir == nil {
		return 0
	}
	seg := sh.dir[sh.dirIndex(hash)]
	if sh.now-seg.sweptAt >= sweepGap {
		if sh.expire(seg); seg.sparse() {
			seg.resize()
		}
	}
	return (hash | ^uint64(0)>>seg.depth) + 1
}

func (sh *shard) sweepNext() {
	sh.sweepAt = sh.now + sweepEvery
	sh.sweepFrom = sh.sweep(sh.sweepFrom)
}
