package memory

import "github.com/sluice/sluice/core/internal/limits"

// These methods serve a shared store, which uses the limiter's Table as its local copy: the states
// that it last saw, to go on from in an outage. Semaphores are not copied. The Table counts only this
// process's slots, since it would never learn that another process had freed its own.

// Put stores a rate limit's state that was read from the shared store, whose clock then showed at.
// With onlyIfMoreUsed, it keeps the table's own state if that has used more. It returns the time on
// the table's clock that corresponds to at.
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

// Refuses reports whether Take would refuse the request; if so, out holds the results. It changes
// nothing, so it reports false if a limit's numbers have changed and Take would first have to carry
// usage over.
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

// Hold takes a slot of a semaphore, whether or not one is free.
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
