package memory

import (
	"math"
	"sync/atomic"

	"github.com/sluice/sluice/core/internal/limits"
)

// evictionSample is the least number of entries that evictFor compares, unless it finds an expired
// one.
const evictionSample = 6

// evictFor makes room for a new entry when its shape is at MaxKeys. It removes the entry of the
// segment that has used least of its limit, and reports whether it found one to remove. A semaphore
// with slots held is never evicted. Only entries of the newcomer's shape (those that share its
// shapeCount) are compared: one request can use all of a short limit, and that must not push out a
// daily quota.
//
// The search stops early at an entry that has used no more than the newcomer. So a flood of one-off
// keys is cheap to absorb, and pushes out only other one-off keys.
func (sh *shard) evictFor(seg *segment, newcomer *loadedState, shapeCount *atomic.Int64) bool {
	newcomerUsed := newcomer.limit.UsedFraction(newcomer.Until, newcomer.Count, sh.now)
	victim, least, seen := -1, math.Inf(1), 0
	i := seg.home(entryHash(newcomer.key, newcomer.limit))
	for range seg.entries {
		if e := &seg.entries[i]; e.hash != 0 && e.until != limits.Forever && sh.registry.refs[e.limitID()].shapeCount == shapeCount {
			if used := sh.registry.at(e.limitID()).UsedFraction(e.until, e.count(), sh.now); used < least {
				victim, least = i, used
			}
			if seen++; least == 0 || least <= newcomerUsed && seen >= evictionSample {
				break
			}
		}
		i = seg.next(i)
	}
	if victim < 0 {
		return false
	}
	if least > 0 {
		sh.evicted++
	}
	sh.forget(&seg.entries[victim])
	seg.remove(victim)
	return true
}
