package memory

import (
	"time"

	"github.com/sluice/sluice/core/internal/limits"
)

// These methods serve a shared store, which keeps a Table as its local copy: the rate limits' states
// that it last saw, to go on from when it gets no answer. Times are on the table's clock.

// Now returns the time on the table's clock.
func (t *Table) Now() int64 { return int64(time.Since(t.epoch)) }

// A Sighting is a rate limit's state as a shared store returned it.
type Sighting struct {
	State *limits.State
	// Shift converts the State's times to the table's clock.
	Shift int64
	// Unreported is cost that the State does not include yet, and when it stops counting.
	Unreported limits.Record
	// Outdated says that the table may know a later state, so it keeps its own if that has used more.
	Outdated bool
}

// Put replaces the key's state under a rate limit or a ban.
func (t *Table) Put(key Key, lim *limits.Compiled, seen Sighting) {
	sh := t.lock(key)
	defer sh.mu.Unlock()
	ls := loadedState{key: key, limit: lim}
	sh.load(&ls)
	until, count := seen.State.Until+seen.Shift, seen.State.Count
	if seen.Outdated && lim.UsedFraction(ls.Until, ls.Count, sh.now) > lim.UsedFraction(until, count, sh.now) {
		return
	}
	ls.Until, ls.Count = until, count
	if lim.KeepsLog() {
		if ls.Extra == nil {
			ls.Extra = new(limits.Extra)
		}
		ls.Extra.Log = ls.Extra.Log[:0]
		for _, r := range seen.State.Extra.Log {
			ls.Extra.Log = append(ls.Extra.Log, limits.Record{Until: r.Until + seen.Shift, Cost: r.Cost})
		}
	}
	if seen.Unreported.Cost > 0 {
		lim.ChargeUntil(&ls.State, sh.now, seen.Unreported)
	}
	t.save(sh, &ls)
}

// Refuses reports whether Take would refuse the request; if so, out holds the results. It changes
// nothing, so it reports false, and not current, if a limit's numbers have changed and Take would
// first have to carry usage over, or bring back what was capped.
func (t *Table) Refuses(key Key, set *limits.Set, cost, waitBudget int64, out []limits.Result) (refused, current bool) {
	sh := t.lock(key)
	defer sh.mu.Unlock()
	for i, lim := range set.Limits {
		ls := loadedState{key: key, limit: lim}
		if sh.loadAsStored(&ls); ls.limit != lim && lim.Stateful() || ls.restored != nil {
			return false, false
		}
		out[i].Wait = lim.Wait(&ls.State, sh.now, cost, waitBudget)
		refused = refused || out[i].Wait > 0 && !lim.Shadow
		lim.FillResult(&out[i], &ls.State, sh.now)
	}
	set.ApplyBans(out)
	return refused, true
}

// Force charges a rate limit whether or not the cost fits, and fills in r but for its Wait. It returns
// when the charge stops counting.
func (t *Table) Force(key Key, lim *limits.Compiled, cost int64, r *limits.Result) (until int64) {
	sh := t.lock(key)
	defer sh.mu.Unlock()
	ls := loadedState{key: key, limit: lim}
	sh.load(&ls)
	lim.Charge(&ls.State, sh.now, cost)
	t.save(sh, &ls)
	lim.FillResult(r, &ls.State, sh.now)
	return ls.Until
}

// Refund takes back part of a charge that stops counting at about the given time. Each Put moves a
// window's end by the network's jitter, so the time need not be exact.
func (t *Table) Refund(key Key, lim *limits.Compiled, cost, until int64) {
	sh := t.lock(key)
	defer sh.mu.Unlock()
	ls := loadedState{key: key, limit: lim}
	sh.loadAsStored(&ls)
	if !lim.IsBucket() && lim.ExpireTogether(ls.Until, until) {
		until = ls.Until
	}
	ls.limit.Amend(&ls.State, sh.now, -cost, until)
	t.save(sh, &ls)
}

// Credit takes so much off the key's use of a rate limit, and returns until when that can matter.
func (t *Table) Credit(key Key, lim *limits.Compiled, amount int64) (until int64) {
	sh := t.lock(key)
	defer sh.mu.Unlock()
	ls := loadedState{key: key, limit: lim}
	sh.load(&ls)
	until = lim.CreditEnds(&ls.State, sh.now)
	lim.Adjust(&ls.State, sh.now, -amount)
	t.save(sh, &ls)
	return until
}

// A Note is a number that a shared store remembers about a key until some time. It is kept as the
// state of a fixed window, which names the kind of note, so notes are bounded and expire as usage does.
type Note struct {
	Until int64
	Value int64 // from 0 to limits.MaxCount
}

// Note returns the key's note of this kind. If it has none, the Value is 0 and Until is the present.
func (t *Table) Note(key Key, kind *limits.Compiled) (n Note, found bool) {
	sh := t.lock(key)
	defer sh.mu.Unlock()
	if e := sh.find(entryHash(key, kind)); e != nil && e.until > sh.now {
		return Note{e.until, e.count()}, true
	}
	return Note{Until: sh.now}, false
}

// EditNote replaces the key's note of this kind with what edit makes of it.
func (t *Table) EditNote(key Key, kind *limits.Compiled, edit func(Note) Note) {
	sh := t.lock(key)
	defer sh.mu.Unlock()
	ls := loadedState{key: key, limit: kind}
	sh.load(&ls)
	n := edit(Note{ls.Until, ls.Count})
	ls.Until, ls.Count = n.Until, n.Value
	t.save(sh, &ls)
}
