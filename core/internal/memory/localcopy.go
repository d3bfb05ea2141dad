package memory

import "github.com/sluice/sluice/core/internal/limits"

// Beside a shared store, a Table is a copy of the states last seen there. Its semaphores count this
// process's own slots, since it would never learn that another's were freed.

// Put stores a timed limit's state as read from another clock, which showed at. With onlyIfMoreUsed, it
// keeps the present state if that has used more. It returns the same instant on the table's clock.
func (t *Table) Put(key Key, lim *limits.Compiled, st *limits.State, at int64, onlyIfMoreUsed bool) (now int64) {
	sh := t.lock(key)
	defer sh.mu.Unlock()
	ls := loadedState{key: key, limit: lim}
	sh.load(&ls)
	if onlyIfMoreUsed && lim.UsedFraction(ls.Until, ls.Count, sh.now) > lim.UsedFraction(st.Until, st.Count, at) {
		return sh.now
	}
	shift := sh.now - at
	ls.Until, ls.Count = st.Until+shift, st.Count
	if lim.KeepsLog() {
		if ls.Extra == nil {
			ls.Extra = new(limits.Extra)
		}
		ls.Extra.Log = ls.Extra.Log[:0]
		for _, r := range st.Extra.Log {
			ls.Extra.Log = append(ls.Extra.Log, limits.Record{Until: r.Until + shift, Cost: r.Cost})
		}
	}
	t.save(sh, &ls)
	return sh.now
}

// Refuses reports whether Take would refuse the request, and then fills the results. It changes
// nothing, and so says no where Take would first have to carry usage over to a changed limit.
func (t *Table) Refuses(key Key, set *limits.Set, cost, waitBudget int64, out []limits.Result) (refused bool) {
	sh := t.lock(key)
	defer sh.mu.Unlock()
	for i, lim := range set.Limits {
		ls := loadedState{key: key, limit: lim}
		if sh.loadAsStored(&ls); ls.limit != lim && lim.IsRate() {
			return false
		}
		out[i].Wait = lim.Wait(&ls.State, sh.now, cost, waitBudget)
		refused = refused || out[i].Wait > 0 && !lim.Shadow
		lim.FillResult(&out[i], &ls.State, sh.now)
	}
	return refused
}

// Hold takes a slot of a semaphore, whether or not one is freeSlots.
func (t *Table) Hold(key Key, lim *limits.Compiled) {
	sh := t.lock(key)
	defer sh.mu.Unlock()
	ls := loadedState{key: key, limit: lim}
	sh.load(&ls)
	lim.Charge(&ls.State, sh.now, 1)
	t.save(sh, &ls)
}

// Held returns how many slots of a semaphore are taken.
func (t *Table) Held(key Key, lim *limits.Compiled) int64 {
	sh := t.shard(key)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	ls := loadedState{key: key, limit: lim}
	sh.load(&ls)
	return ls.Count
}
