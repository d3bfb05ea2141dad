package memory

import "time"

// An expired entry reads as unused, so expiry is only about memory. It happens a segment at a time:
// when one fills up, and in turn as calls pass through its shard.

const (
	sweepEvery = int64(250 * time.Millisecond) // a busy shard sweeps one segment this often
	sweepGap   = int64(time.Second)            // and no segment more often than this
)

// expire drops a segment's expired entries.
func (t *Table) expire(sh *shard, seg *segment) {
	before := seg.len
	for i := range seg.entries {
		for e := &seg.entries[i]; e.hash != 0 && e.until <= sh.now; {
			sh.forget(e)
			seg.remove(i)
		}
	}
	seg.sweptAt = sh.now
	t.entries.Add(int64(seg.len - before))
}

// sweep expires and shrinks the segment that holds the hash. It returns the first hash of the next
// segment, which after the last is 0.
func (t *Table) sweep(sh *shard, hash uint64) (next uint64) {
	if sh.dir == nil {
		return 0
	}
	seg := sh.dir[sh.dirIndex(hash)]
	if sh.now-seg.sweptAt >= sweepGap {
		if t.expire(sh, seg); seg.sparse() {
			seg.resize()
		}
	}
	return (hash | ^uint64(0)>>seg.depth) + 1
}

func (t *Table) sweepNext(sh *shard) {
	sh.sweepAt = sh.now + sweepEvery
	sh.sweepFrom = t.sweep(sh, sh.sweepFrom)
}
