package memory

import "time"

// An expired entry reads as unused, so expiry is only about memory. It happens a segment at a time:
// when one fills up, and in turn as calls pass through its shard.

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

// sweep expires and shrinks the segment that holds the hash. It returns the first hash of the next
// segment, which after the last is 0.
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
