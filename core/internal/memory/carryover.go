package memory

import "github.com/sluice/sluice/core/internal/limits"

// This file carries a key's usage over when the numbers of its limit change, by an update or a change
// of plan.
//
// When a key moves to a smaller bucket, its usage is capped at that bucket's size. If the excess were
// forgotten, one request under a small plan would refill a large one. So the state from before the cap
// is saved as an entry of its own, under an identity derived from the old limit (Compiled.Uncapped), and
// restored if the key returns to those numbers:
//
//	900 of 1000 used -> small plan: 10 of 10 used, 900 saved -> large plan: 900 of 1000 used

// carryOver converts a state from the limit that it was last used under to another that differs only
// in its numbers.
func (sh *shard) carryOver(ls *loadedState, to *limits.Compiled) {
	from, until, count := ls.limit, ls.Until, ls.Count
	if ls.limit = to; to.CarryOver(&ls.State, from, sh.now) {
		ls.uncapped = &loadedState{State: limits.State{Until: until, Count: count}, key: ls.key, limit: from.Uncapped()}
	}
	sh.restoreUncapped(ls)
}

// restoreUncapped looks for a state that was saved for ls's limit before a cap, and puts it in ls if
// it has used more. Whether or not it is used, the saved entry expires when ls is next stored.
func (sh *shard) restoreUncapped(ls *loadedState) {
	if sh.uncappedUntil <= sh.now || !ls.limit.IsBucket() {
		return
	}
	if e := sh.find(saltedHash(ls.key, ls.limit.UncappedSalt())); e != nil && e.until > sh.now {
		if ls.restored = e; e.until > ls.Until || e.until == ls.Until && e.count() < ls.Count {
			ls.Until, ls.Count = e.until, e.count()
		}
	}
}

// saveUncapped stores the state from before a cap, replacing any earlier one for the same numbers.
func (t *Table) saveUncapped(sh *shard, uncapped *loadedState) {
	uncapped.entry = sh.find(entryHash(uncapped.key, uncapped.limit))
	sh.uncappedUntil = max(sh.uncappedUntil, uncapped.Until)
	t.save(sh, uncapped)
}
