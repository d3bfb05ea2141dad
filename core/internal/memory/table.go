// Package memory is the in-memory store: a bounded table of limit states.
//
// It keeps a seeded 64-bit hash of each key and not the key, so a key's length costs nothing, and
// its entries hold no pointers, so the garbage collector never scans them. It starts no goroutine.
//
// A [Table] is split into shards, each with a lock that covers every limit of its keys. A shard is
// a directory of small segments, so that growing or expiring touches a few hundred entries and
// never the whole table:
//
//	Table -> shard (one lock) -> segment (a small hash table) -> entry (one key under one limit)
package memory

import (
	"hash/maphash"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core/internal/lazy"
	"github.com/sluice/sluice/core/internal/limits"
)

const (
	maxShards = 64
	// minShardKeys keeps a small table in few shards, so that each has a choice of keys to evict.
	minShardKeys = 256
)

// A Table holds the state of every key of one limiter. It is safe for concurrent use.
type Table struct {
	seed        maphash.Seed
	epoch       time.Time
	shards      lazy.Value[[maxShards]atomic.Pointer[shard]] // each is made for its first key
	shardMask   Key                                          // the bits of a key that choose its shard
	maxKeys     int64
	shapeCounts sync.Map      // how many entries each pool has: Compiled.Pool to *atomic.Int64
	sweepCursor atomic.Uint32 // the shard that sweepDue last looked in on
}

// New returns an empty table that will hold up to maxKeys keys for each shape of limit.
func New(maxKeys int) *Table {
	shards := 1 << (bits.Len(uint(min(max(maxKeys/minShardKeys, 1), maxShards))) - 1)
	return &Table{
		seed:      maphash.MakeSeed(),
		epoch:     time.Now(),
		shardMask: Key(shards - 1),
		maxKeys:   int64(maxKeys),
	}
}

// A Key stands for a user's key in one Table.
type Key uint64

// Key hashes a user's key.
func (t *Table) Key(key string) Key { return Key(maphash.String(t.seed, key)) }

// A Mode says what Take does with a request that fits.
type Mode uint8

// The modes.
const (
	Peek           Mode = iota // change nothing
	Charge                     // charge it
	ChargeAndCount             // also do CountOutcome, which saves taking the lock again
)

// Take decides a request against all limits of the set at once, and puts one Result for each in out.
// It returns the time of the decision and whether every enforced limit admits the request. waitBudget
// is how many nanoseconds the caller will sleep for a leaky bucket.
func (t *Table) Take(key Key, set *limits.Set, cost, waitBudget int64, mode Mode, out []limits.Result) (at int64, ok bool) {
	return t.takeAndUnlock(t.lock(key), key, set, cost, waitBudget, mode, out)
}

// TakeTokens is Take in mode ChargeAndCount, for a set of one enforced token bucket. That is the usual
// policy, and for a key that is already stored this halves the work.
func (t *Table) TakeTokens(key Key, set *limits.Set, cost int64, out []limits.Result) (at int64, ok bool) {
	sh, lim, r := t.lock(key), set.Limits[0], &out[0]
	var e *entry
	if hash := entryHash(key, lim); len(sh.dir) > 0 { // sh.find, which is too large to be inlined
		e = sh.segment(hash).find(hash)
	}
	if e == nil || sh.registry.at(e.limitID()) != lim {
		return t.takeAndUnlock(sh, key, set, cost, 0, ChargeAndCount, out)
	}
	at = sh.now
	lim.TakeTokens(r, e.until, e.count(), at, cost)
	if ok = r.Wait == 0; ok {
		e.set(at+r.ResetAfter, r.Count, at)
	} else {
		e.raise(refused)
	}
	sh.count(ok)
	sh.mu.Unlock()
	return at, ok
}

// takeAndUnlock is Take on a shard that is already locked.
func (t *Table) takeAndUnlock(sh *shard, key Key, set *limits.Set, cost, waitBudget int64, mode Mode, out []limits.Result) (at int64, ok bool) {
	// No limit may be charged until all have been checked, which takes two passes. The last limit is
	// charged in the first pass, so a set of one limit is looked up only once.
	last := len(set.Limits) - 1
	ok = true
	for i, lim := range set.Limits {
		ls := loadedState{key: key, limit: lim}
		sh.load(&ls)
		out[i].Wait = lim.Wait(&ls.State, sh.now, cost, waitBudget)
		ok = ok && (out[i].Wait == 0 || lim.Shadow)
		if mode != Peek {
			if i == last && ok && out[i].Wait == 0 {
				lim.Charge(&ls.State, sh.now, cost)
			}
			// Save after a refusal too: it raises the entry's standing, and if load carried usage over to
			// new numbers, it drains at those from now.
			ls.refused = out[i].Wait > 0
			t.save(sh, &ls)
		}
		lim.FillResult(&out[i], &ls.State, sh.now)
	}
	set.ApplyBans(out)
	if ok && mode != Peek && last > 0 {
		t.charge(sh, key, set.Limits[:last], cost, out)
	}
	if mode == ChargeAndCount {
		sh.count(ok)
	}
	at = sh.now
	sh.mu.Unlock()
	return at, ok
}

// charge is Take's second pass. It skips the shadow limits that would have refused.
func (t *Table) charge(sh *shard, key Key, lims []*limits.Compiled, cost int64, out []limits.Result) {
	for i, lim := range lims {
		if out[i].Wait == 0 {
			ls := loadedState{key: key, limit: lim}
			sh.load(&ls)
			lim.Charge(&ls.State, sh.now, cost)
			t.save(sh, &ls)
			lim.FillResult(&out[i], &ls.State, sh.now)
		}
	}
}

// Settle adds delta to what an admitted Take charged. With freeSlots it also gives back that Take's
// semaphore slots. at and results are what the Take gave. Unless after is nil, it gets the new Result of
// each rate that was changed.
func (t *Table) Settle(key Key, set *limits.Set, at int64, results []limits.Result, delta int64, freeSlots bool, after []limits.Result) {
	sh := t.shard(key)
	if delta != 0 {
		t.lock(key)
	} else {
		sh.mu.Lock() // freeing a slot does not depend on the time, so skip reading the clock
	}
	defer sh.mu.Unlock()
	for i, lim := range set.Limits {
		frees := freeSlots && lim.HoldsSlots()
		if results[i].Wait > 0 || !frees && delta == 0 {
			continue
		}
		ls := loadedState{key: key, limit: lim}
		sh.loadAsStored(&ls)
		if frees {
			ls.Free(sh.now)
		} else {
			ls.limit.Amend(&ls.State, sh.now, delta, at+results[i].ResetAfter)
		}
		t.save(sh, &ls)
		if after != nil {
			lim.CarryOver(&ls.State, ls.limit, sh.now)
			lim.FillResult(&after[i], &ls.State, sh.now)
		}
	}
}

// Adjust adds delta to the key's use of each of the set's rates, and puts in out what a Peek of the cost
// would give afterwards.
func (t *Table) Adjust(key Key, set *limits.Set, delta, cost, waitBudget int64, out []limits.Result) {
	sh := t.lock(key)
	for _, lim := range set.Limits {
		ls := loadedState{key: key, limit: lim}
		sh.load(&ls)
		lim.Adjust(&ls.State, sh.now, delta)
		t.save(sh, &ls)
	}
	t.takeAndUnlock(sh, key, set, cost, waitBudget, Peek, out)
}

// Ban starts the ban of the limit by, unless the key is banned already, and puts in out what a Peek of the
// cost would give afterwards.
func (t *Table) Ban(key Key, set *limits.Set, by *limits.Compiled, cost, waitBudget int64, out []limits.Result) (started bool) {
	sh := t.lock(key)
	ls := loadedState{key: key, limit: set.Limits[set.BanIndex(by.Shadow)]}
	sh.load(&ls)
	started = ls.limit.StartBan(&ls.State, sh.now, by)
	t.save(sh, &ls)
	t.takeAndUnlock(sh, key, set, cost, waitBudget, Peek, out)
	return started
}

// Reset forgets the key's usage and bans, under whatever limits. Held slots stay held.
func (t *Table) Reset(key Key) {
	sh := t.lock(key)
	defer sh.mu.Unlock()
	for _, stored := range sh.registry.refs {
		if lim := stored.limit; lim != nil && !lim.HoldsSlots() {
			if e := sh.find(entryHash(key, lim)); e != nil {
				e.until = sh.now
			}
		}
	}
}

// shard returns the key's shard, which it makes if need be.
func (t *Table) shard(key Key) *shard {
	if sh := t.shardIfMade(key); sh != nil {
		return sh
	}
	t.shards.Get()[key&t.shardMask].CompareAndSwap(nil, &shard{calendar: &calendar{epoch: t.epoch}})
	return t.shardIfMade(key)
}

// shardIfMade returns the key's shard, or nil if no key has come to it.
func (t *Table) shardIfMade(key Key) *shard {
	if shards := t.shards.Peek(); shards != nil {
		return shards[key&t.shardMask].Load()
	}
	return nil
}

// lock locks the key's shard, moves the shard's clock to the present, and sweeps a segment if that is
// due.
func (t *Table) lock(key Key) *shard {
	now := int64(time.Since(t.epoch)) // reads only the monotonic clock: half the cost of time.Now
	sh := t.shardIfMade(key)          // inlined, which t.shard is not
	if sh == nil {
		sh = t.shard(key)
	}
	sh.mu.Lock()
	// Callers reach the lock out of order. Time must not run backwards for them, or a later caller's
	// charge would look like more than it is.
	sh.now = max(sh.now, now)
	if now >= sh.sweepAt {
		t.sweepDue(sh)
	}
	return sh
}
