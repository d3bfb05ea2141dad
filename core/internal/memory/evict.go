package memory

import (
	"sync/atomic"

	"github.com/sluice/sluice/core/internal/limits"
)

// This file chooses the entry to forget when a limit holds MaxKeys keys. Usage alone is a poor
// guide: a key that has just arrived has always used least, so it would be forgotten between its calls
// and never reach its limit; and under a limit of 1, every key has used it all. So an entry also has a
// standing, and usage decides only among entries of the lowest standing:
//
//	stored, or used again after expiry --> newcomer --(newcomers fill their share)--> ordinary
//	                                          |                                          |
//	                                          +----------(its limit refuses)--> refused <+

// A standing says how firmly an entry is kept. It lasts until the entry expires. Bans all stand as
// refused, in a Pool of their own, where no other entry can push them out.
type standing uint64

const (
	ordinary standing = iota
	newcomer
	refused
)

const (
	// evictionSample is the least number of entries that a search looks at, unless it finds an expired one.
	evictionSample = 4

	// Newcomers may push out ordinary entries that have used more until they are 1 in 4 of the entries,
	// and refused ones until they are 1 in 32. Past that share they become ordinary themselves.
	shareAgainstOrdinary = 4
	shareAgainstRefused  = 32
	// newcomerRun is so many newcomers in a row that they must be past their share. Not counting them all
	// keeps searches short during a flood.
	newcomerRun = 16
)

// evictFor makes room in the segment for a new entry, and reports whether it found one to remove. Only
// entries of the same shape (those that share its shapeCount) are compared: one request can use all of
// a short limit, and that must not push out a daily quota.
func (sh *shard) evictFor(seg *segment, ls *loadedState, shapeCount *atomic.Int64) bool {
	victim, tooManyNewcomers := sh.findVictim(seg, ls, shapeCount)
	if tooManyNewcomers {
		for i := range seg.entries {
			if e := &seg.entries[i]; e.standing() == newcomer && sh.evictable(e, shapeCount) {
				e.setStanding(ordinary)
			}
		}
		victim, _ = sh.findVictim(seg, ls, shapeCount)
	}
	if victim < 0 {
		return false
	}
	if seg.entries[victim].until > sh.now {
		sh.evicted++
	}
	sh.drop(seg, victim)
	return true
}

// evictable reports whether there is an entry at e, of the shape, that may be evicted. A semaphore with
// slots held may not.
func (sh *shard) evictable(e *entry, shapeCount *atomic.Int64) bool {
	return e.hash != 0 && e.until != limits.Forever && sh.registry.refs[e.limitID()].shapeCount == shapeCount
}

// findVictim returns the index of the entry to evict for ls, or -1, passing over newcomers. Of two that
// have used the same, it takes the one that expires first. It also reports whether the newcomers have
// more than their share, in which case one of them should go instead.
//
// The search stops early at an ordinary entry that has used no more than ls. So a flood of one-off keys
// is cheap to absorb, and once it has its share it pushes out only other one-off keys.
func (sh *shard) findVictim(seg *segment, ls *loadedState, shapeCount *atomic.Int64) (victim int, tooManyNewcomers bool) {
	light := ls.limit.UsedFraction(ls.Until, ls.Count, sh.now)
	var lowest standing // the victim's
	var least float64   // what the victim has used
	victim, seen, newcomers := -1, 0, 0
	i := seg.home(entryHash(ls.key, ls.limit))
	for range seg.entries {
		if e := &seg.entries[i]; sh.evictable(e, shapeCount) {
			switch s := e.standing(); {
			case e.until <= sh.now:
				return i, false
			case s == newcomer:
				newcomers++
			case victim < 0 || s <= lowest:
				used := sh.registry.at(e.limitID()).UsedFraction(e.until, e.count(), sh.now)
				if victim < 0 || s < lowest || used < least || used == least && e.until < seg.entries[victim].until {
					victim, lowest, least = i, s, used
				}
			}
			if seen++; seen >= evictionSample && victim >= 0 && lowest == ordinary && least <= light {
				return victim, false
			}
			if newcomers == seen && seen >= newcomerRun {
				return -1, true
			}
		}
		i = seg.next(i)
	}
	if lowest == ordinary {
		return victim, newcomers > seen/shareAgainstOrdinary
	}
	return victim, newcomers > seen/shareAgainstRefused
}
