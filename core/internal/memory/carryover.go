package memory

import "github.com/sluice/sluice/core/internal/limits"

// When a key comes to a smaller bucket, its usage is uncapped. If the excess were forgotten, one request
// under a small plan would refill a large one. So the state that was uncapped is set aside, as an entry
// of its own, and taken back if the key returns to those numbers.

// carryOver brings a loaded loadedState from the limit that it was last used under to another of its shape.
func (sh *shard) carryOver(ls *loadedState, to *limits.Compiled) {
	from, until, count := ls.limit, ls.Until, ls.Count
	if ls.limit = to; to.CarryOver(&ls.State, from, sh.now) {
		ls.uncapped = &loadedState{State: limits.State{Until: until, Count: count}, key: ls.key, limit: from.Uncapped}
	}
	sh.restoreUncapped(ls)
}

// restoreUncapped gives the loadedState the state that was set aside for its limit, if that has used more.
func (sh *shard) restoreUncapped(ls *loadedState) {
	if sh.uncappedUntil <= sh.now || ls.limit.Uncapped == nil {
		return
	}
	if e := sh.find(entryHash(ls.key, ls.limit.Uncapped)); e != nil && e.until > sh.now {
		if ls.restored = e; e.until > ls.Until || e.until == ls.Until && e.count() < ls.Count {
			ls.Until, ls.Count = e.until, e.count()
		}
	}
}

func (t *Table) saveUncapped(sh *shard, uncapped *loadedState) {
	uncapped.entry = sh.find(entryHash(uncapped.key, uncapped.limit))
	sh.uncappedUntil = max(sh.uncappedUntil, uncapped.Until)
	t.save(sh, uncapped)
}
