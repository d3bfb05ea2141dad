package memory

import (
	"math"
	"sync/atomic"

	"github.com/sluice/sluice/core/internal/limits"
)

// evictionSample is how many entries are compared before one that is light enough will do.
const evictionSample = 6

// evictFor removes the entry of the segment that has used least of its limit, to make room for the
// newcomer, and reports whether there was one. Held slots are never evicted. Only entries of the
// newcomer's shape compete: one call can use all of a short limit, which must not outrank a daily quota.
//
// It stops looking once it has an entry that has used no more than the newcomer. So a flood of
// one-off keys is cheap to absorb, and pushes out only its own kind.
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
