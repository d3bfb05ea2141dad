package memory

import "github.com/sluice/sluice/core/internal/limits"

// Beside a shared store, a Table is a copy of the states last seen there. Its semaphores count this
// process's own slots, since it would never learn that another's were freed.

// Put stores a timed limit's state as read from another clock, which showed at. With onlyHeavier, it
// keeps the present state if that has used more. It returns the same instant on the table's clock.
func (t *Table) Put(key Key, s *limits.Spec, st *limits.State, at int64, onlyHeavier bool) (now int64) {
	sh := t.lock(key)
	defer sh.mu.Unlock()
	c := cell{key: key, spec: s}
	sh.load(&c)
	if onlyHeavier && s.Share(c.Until, c.Count, sh.now) > s.Share(st.Until, st.Count, at) {
		return sh.now
	}
	shift := sh.now - at
	c.Until, c.Count = st.Until+shift, st.Count
	if s.Kind == limits.Sliding {
		if c.Extra == nil {
			c.Extra = new(limits.Extra)
		}
		c.Extra.Log = c.Extra.Log[:0]
		for _, r := range st.Extra.Log {
			c.Extra.Log = append(c.Extra.Log, limits.Record{Until: r.Until + shift, Cost: r.Cost})
		}
	}
	t.save(sh, &c)
	return sh.now
}

// Refuses reports whether Take would refuse the request, and then fills the readings. It changes
// nothing, and so says no where Take would first have to carry usage over to a changed limit.
func (t *Table) Refuses(key Key, set *limits.Set, cost, patience int64, out []limits.Reading) (refused bool) {
	sh := t.lock(key)
	defer sh.mu.Unlock()
	for i, s := range set.Specs {
		c := cell{key: key, spec: s}
		if sh.loadAsStored(&c); c.spec != s && s.Timed() {
			return false
		}
		out[i].Wait = s.Wait(&c.State, sh.now, cost, patience)
		refused = refused || out[i].Wait > 0 && !s.Shadow
		s.Read(&out[i], &c.State, sh.now)
	}
	return refused
}

// Hold takes a slot of a semaphore, whether or not one is free.
func (t *Table) Hold(key Key, s *limits.Spec) {
	sh := t.lock(key)
	defer sh.mu.Unlock()
	c := cell{key: key, spec: s}
	sh.load(&c)
	s.Charge(&c.State, sh.now, 1)
	t.save(sh, &c)
}

// Held returns how many slots of a semaphore are taken.
func (t *Table) Held(key Key, s *limits.Spec) int64 {
	sh := t.shard(key)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	c := cell{key: key, spec: s}
	sh.load(&c)
	return c.Count
}
