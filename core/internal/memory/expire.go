package memory

import "time"

// This file frees the memory of expired entries. No decision depends on it, since an expired entry
// already reads as unused. It works on one segment at a time and needs no goroutine: a segment is
// swept when it fills up, and requests that lock a shard sweep its segments in rotation, and those of
// shards that no request comes to.

const (
	sweepEvery  = int64(250 * time.Millisecond) // a busy shard sweeps one segment this often
	sweepGap    = int64(time.Second)            // and no segment more often than this
	sweepOthers = 4                             // with each of its sweeps, it looks in on so many other shards
)

// expire drops a segment's expired entries.
func (sh *shard) expire(seg *segment) {
	for i := range seg.entries {
		for e := &seg.entries[i]; e.hash != 0 && e.until <= sh.now; {
			sh.registry.refs[e.limitID()].shapeCount.Add(-1)
			sh.drop(seg, i)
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
	seg := sh.segment(hash)
	if sh.now-seg.sweptAt >= sweepGap {
		sh.expire(seg)
		seg.shrink()
	}
	return (hash | ^uint64(0)>>seg.depth) + 1
}

func (sh *shard) sweepNext() {
	sh.sweepAt = sh.now + sweepEvery
	sh.sweepFrom = sh.sweep(sh.sweepFrom)
}

// sweepDue sweeps the next segment of a locked shard, and of a few others that are overdue. After a
// flood, the keys that go on calling may all be in one shard.
func (t *Table) sweepDue(sh *shard) {
	sh.sweepNext()
	for range sweepOthers {
		// TryLock fails on sh itself, and never waits, so holding two locks cannot deadlock.
		if other := t.shardIfMade(Key(t.sweepCursor.Add(1))); other != nil && other.mu.TryLock() {
			if sh.now-other.sweepAt >= sweepEvery {
				other.now = max(other.now, sh.now)
				other.sweepNext()
			}
			other.mu.Unlock()
		}
	}
}
