package redisstore

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core/internal/lazy"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/store"
)

const (
	renewalsPerLease = 3
	evictionSample   = 8
	accountStripes   = 64
)

// accounts are the accounts of one limiter. A key has one only while this process holds its slots or
// owes Redis something, so while Redis answers in time, a rate limit has none.
type accounts struct {
	backend *backend
	stripes lazy.Value[[accountStripes]accountStripe]
	count   atomic.Int64
	evicted atomic.Uint64
	ticking atomic.Bool // tick is due to run
}

// An accountStripe holds the accounts of some keys. Its lock also makes one step of each change to
// those keys in the local copy. A lane's lock or a request's may be held when it is taken, not after.
type accountStripe struct {
	sync.Mutex
	all   *accounts
	byKey map[memory.Key]*account
}

// lock locks the key's stripe, and returns it.
func (as *accounts) lock(key memory.Key) *accountStripe {
	s := &as.stripes.Get()[key%accountStripes]
	s.Lock()
	s.all = as
	return s
}

// stripesMade returns how many stripes there are to go through. A limiter has none until its first call.
func (as *accounts) stripesMade() memory.Key {
	if as.stripes.Peek() == nil {
		return 0
	}
	return accountStripes
}

// open returns the key's account, which it adds if need be.
func (s *accountStripe) open(key memory.Key, to address) *account {
	if a := s.byKey[key]; a != nil {
		if to.userKey != "" {
			a.userKey = to.userKey
		}
		return a
	}
	b := s.all.backend
	if s.all.count.Add(1) > int64(b.MaxKeys) {
		s.evict(b.copy.now())
	}
	if s.byKey == nil {
		s.byKey = map[memory.Key]*account{}
	}
	a := &account{address: to, backend: b, key: key}
	s.byKey[key] = a
	s.all.scheduleTick()
	return a
}

// evict drops the account that owes least among a few, but never one that holds slots.
func (s *accountStripe) evict(now int64) {
	var lightest *account
	seen := 0
	for _, a := range s.byKey {
		if !a.holdsSlots() && (lightest == nil || a.heaviest(now) < lightest.heaviest(now)) {
			lightest = a
		}
		if seen++; seen == evictionSample {
			break
		}
	}
	if lightest != nil {
		if lightest.evicted = lightest.owesRedis(now); lightest.evicted {
			s.all.evicted.Add(1)
		}
		s.remove(lightest)
	}
}

func (s *accountStripe) closeIfEmpty(a *account, now int64) {
	if a.prune(now) {
		s.remove(a)
	}
}

func (s *accountStripe) remove(a *account) {
	delete(s.byKey, a.key)
	s.all.count.Add(-1)
	a.partition.lane.due.remove(a)
}

// freeSlots gives back the slots of an admitted call, in this process.
func (as *accounts) freeSlots(call *store.Call) {
	stripe := as.lock(keyOf(call))
	defer stripe.Unlock()
	for i, lim := range call.Set.Limits {
		if lim.HoldsSlots() && call.Results[i].Wait == 0 {
			stripe.byKey[keyOf(call)].slotsOf(lim).held--
		}
	}
}

func (as *accounts) scheduleTick() {
	if !as.ticking.Load() && !as.backend.store.closed() && !as.ticking.Swap(true) {
		time.AfterFunc(as.backend.store.opts.Lease/renewalsPerLease, as.tick)
	}
}

// tick renews the leases. It stops with the last account, so that it keeps no dropped limiter alive.
func (as *accounts) tick() {
	as.ticking.Store(false)
	if as.markAllDue(nil); as.count.Load() > 0 {
		as.scheduleTick()
	}
}

// markAllDue has every account on the lane reported, or with nil on any. It closes those that have expired.
func (as *accounts) markAllDue(on *lane) {
	var open []*account
	for i := range as.stripesMade() {
		stripe, now := as.lock(i), as.backend.copy.now()
		for _, a := range stripe.byKey {
			if a.prune(now) {
				stripe.remove(a)
			} else if on == nil || a.partition.lane == on {
				open = append(open, a)
			}
		}
		if len(stripe.byKey) == 0 {
			stripe.byKey = nil // a map never shrinks
		}
		stripe.Unlock()
		for _, a := range open {
			a.markDue()
		}
		open = open[:0]
	}
}

// owing returns how many accounts have a debt.
func (as *accounts) owing() (n int) {
	for i := range as.stripesMade() {
		stripe, now := as.lock(i), as.backend.copy.now()
		for _, a := range stripe.byKey {
			if a.owesRedis(now) {
				n++
			}
		}
		stripe.Unlock()
	}
	return n
}

// dueAccounts are the accounts that wait to be reported on one lane. Its lock is taken last of all.
type dueAccounts struct {
	mu    sync.Mutex
	byKey map[memory.Key]*account
	count atomic.Int64 // lets a lane that has none skip the lock
}

func (d *dueAccounts) add(a *account) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byKey == nil {
		d.byKey = map[memory.Key]*account{}
	}
	d.byKey[a.key] = a
	d.count.Store(int64(len(d.byKey)))
}

func (d *dueAccounts) remove(a *account) {
	if d.count.Load() == 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byKey[a.key] == a {
		if delete(d.byKey, a.key); len(d.byKey) == 0 {
			d.byKey = nil
		}
		d.count.Store(int64(len(d.byKey)))
	}
}

func (d *dueAccounts) find(key memory.Key) *account {
	if d.count.Load() == 0 {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byKey[key]
}

// some returns up to n of the accounts.
func (d *dueAccounts) some(n int) (some []*account) {
	if d.count.Load() == 0 {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, a := range d.byKey {
		if some = append(some, a); len(some) == n {
			break
		}
	}
	return some
}
