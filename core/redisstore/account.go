package redisstore

import (
	"slices"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
)

// An account is what Redis must hear from this process about one key: charges and refunds that no reply
// has confirmed, and how many semaphore slots are held. The lock of its stripe guards it, and its times
// are on the local copy's clock. The methods that only read accept nil.
type account struct {
	address
	backend *backend
	key     memory.Key
	debts   []debt
	slots   []slots
	evicted bool // it was dropped, debts and all, to stay within MaxKeys
}

// A debt is the charges to one limit that stop counting together. A negative one is a refund.
type debt struct {
	limit        *limits.Compiled
	amount       int64
	since, until int64 // the time of its first charge, and when its last stops counting
	weight       int64 // see localCharge
	credit       bool  // it is a negative Adjust, which Redis takes off whatever is used
}

// slots are this process's part of one semaphore. held is the truth, and Redis is told the whole number
// at each release and each renewal.
type slots struct {
	limit     *limits.Compiled
	held      int64
	leaseEnds int64 // when Redis lets go of them at the latest
}

// dueAt returns how much of the debt still counts. A bucket has got some of its tokens back by then, at
// this process's share of the rate.
func (d *debt) dueAt(now int64) int64 {
	switch {
	case d.until <= now || d.amount < 0 && !d.limit.TakesRefunds():
		return 0
	case d.limit.IsBucket():
		return min(d.amount, (d.limit.TokensDueWithin(d.until-now)+d.weight-1)/d.weight)
	default:
		return d.amount
	}
}

// find returns the debt that d can be added to, or nil.
func (a *account) find(d debt) *debt {
	for i := range a.debts {
		if old := &a.debts[i]; old.limit.StateID == d.limit.StateID && old.credit == d.credit && d.limit.ExpireTogether(old.until, d.until) {
			return old
		}
	}
	return nil
}

// add enters a change that was made at d.since.
func (a *account) add(d debt) {
	a.dropExpired(d.since)
	old := a.find(d)
	if old == nil {
		a.debts = append(a.debts, d)
		return
	}
	if d.amount > 0 {
		old.limit = d.limit
	}
	old.amount = min(max(old.amount+d.amount, -limits.MaxCount), limits.MaxCount)
	old.until, old.weight = max(old.until, d.until), min(old.weight, d.weight)
}

// confirm takes out a change that Redis turns out to have. If the change was refunded meanwhile, this
// leaves the refund to be sent.
func (a *account) confirm(d debt, now int64) {
	if old := a.find(d); d.until > now || old != nil && old.since <= d.since {
		d.amount, d.since = -min(max(d.amount, -limits.MaxCount), limits.MaxCount), now
		if a.add(d); d.until <= now {
			a.dropExpired(now)
		}
	}
}

// giveBack enters the refund of a charge that Redis made for a request that did not go ahead.
func (a *account) giveBack(lim *limits.Compiled, cost, now, until int64) {
	if lim.TakesRefunds() && until > now {
		a.add(debt{limit: lim, amount: -cost, since: now, until: until, weight: a.backend.fleet.size()})
	}
}

// unreported returns the cost that counts against the limit and that Redis has not confirmed.
func (a *account) unreported(lim *limits.Compiled, now int64) (total limits.Record) {
	if a == nil {
		return total
	}
	for _, d := range a.debts {
		if due := d.dueAt(now); due > 0 && d.limit.StateID == lim.StateID {
			total = limits.Record{Until: max(total.Until, d.until), Cost: min(total.Cost+due, limits.MaxCount)}
		}
	}
	return total
}

func (a *account) owesRedis(now int64) bool {
	return slices.ContainsFunc(a.debts, func(d debt) bool { return d.dueAt(now) != 0 })
}

// heaviest returns the largest part of a limit that the account owes.
func (a *account) heaviest(now int64) (most float64) {
	for _, d := range a.debts {
		most = max(most, float64(d.dueAt(now))/float64(d.limit.Capacity()))
	}
	return most
}

func (a *account) held(lim *limits.Compiled) int64 {
	if a != nil {
		for _, s := range a.slots {
			if s.limit.StateID == lim.StateID {
				return s.held
			}
		}
	}
	return 0
}

// slotsOf returns the account's part of a semaphore, which it adds if need be.
func (a *account) slotsOf(lim *limits.Compiled) *slots {
	i := slices.IndexFunc(a.slots, func(s slots) bool { return s.limit.StateID == lim.StateID })
	if i < 0 {
		i, a.slots = len(a.slots), append(a.slots, slots{limit: lim})
	}
	return &a.slots[i]
}

func (a *account) holdsSlots() bool {
	return slices.ContainsFunc(a.slots, func(s slots) bool { return s.held > 0 })
}

func (a *account) dropExpired(now int64) {
	a.debts = slices.DeleteFunc(a.debts, func(d debt) bool { return d.until <= now })
}

// prune drops what Redis need not hear of, and reports whether that was everything.
func (a *account) prune(now int64) (empty bool) {
	a.debts = slices.DeleteFunc(a.debts, func(d debt) bool { return d.until <= now || d.amount == 0 })
	a.slots = slices.DeleteFunc(a.slots, func(s slots) bool { return s.held == 0 && s.leaseEnds <= now })
	return len(a.debts)+len(a.slots) == 0
}

// markDue has the account reported to Redis, ahead of any request for its key. Its stripe must not be
// locked.
func (a *account) markDue() { a.partition.lane.addDue(a) }

// reports are the requests of one batch that tell Redis what is in accounts.
type reports struct {
	requests []*request
	added    map[memory.Key]bool
	sets     map[*limits.Compiled]*limits.Set // one for each limit, so that equal ops are sent once
}

// add reports all that is in the account, unless the batch does already. No batch in flight may have the
// key: then every debt that is left is one that Redis does not have.
func (rs *reports) add(a *account) (added bool) {
	if rs.added[a.key] {
		return false
	}
	if rs.added == nil {
		rs.added, rs.sets = map[memory.Key]bool{}, map[*limits.Compiled]*limits.Set{}
	}
	rs.added[a.key] = true
	a.partition.lane.due.remove(a)

	b := a.backend
	stripe, now := b.accounts.lock(a.key), b.copy.now()
	defer stripe.Unlock()
	if a = stripe.byKey[a.key]; a == nil {
		return true
	}
	for i := range a.debts {
		d := &a.debts[i]
		if d.amount = d.dueAt(now); d.amount != 0 {
			o := op{verb: adjust, set: rs.setOf(d.limit), amount: d.amount}
			if !d.credit {
				o.verb, o.marks = repay, marks("").with(micros(d.until-now))
			}
			r := b.unattended(o, a)
			r.entered = &localCharge{a, d.since, d.weight, []int64{d.until}}
			rs.requests = append(rs.requests, r)
		}
	}
	stripe.closeIfEmpty(a, now)
	for _, s := range a.slots {
		rs.requests = append(rs.requests, b.unattended(op{verb: settle, set: rs.setOf(s.limit)}, a))
	}
	return true
}

func (rs *reports) setOf(lim *limits.Compiled) *limits.Set {
	if rs.sets[lim] == nil {
		rs.sets[lim] = limits.NewSet(lim)
	}
	return rs.sets[lim]
}
