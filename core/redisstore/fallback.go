package redisstore

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/store"
)

// This file holds all that happens to a request that Redis has not answered, whether the reply is
// late, too many calls wait, or Redis is down.
//
// The process decides from its local copy, on its share of the limit. With N processes it charges the
// copy N times the cost, as if each had admitted the same, and so gets 1/N of what remained and of the
// rate. That factor is the decision's weight. It is 1 for a key that only this process has been
// charging.
//
// The true cost goes into the key's account (account.go), and stays there until a reply shows that
// Redis has it: the late reply to the request itself, or that to a later repayment.

// shareWait is the retry time for a cost that the limit could hold and this process's share cannot.
const shareWait = int64(time.Second)

// A localCharge says where a change of usage stands in a key's account, so that it can be taken out.
type localCharge struct {
	account *account
	at      int64   // when it was made, on the copy's clock
	weight  int64   // how many times over the copy was charged
	until   []int64 // for each limit, when the charge stops counting; 0 if the limit was not charged
}

// withoutRedis gives the outcome of a request that Redis has not answered, and may yet act on.
func (b *backend) withoutRedis(r *request, cause error) error {
	switch r.verb {
	case settle:
		r.entered = b.settleLocally(r.call, r.amount, r.address)
		return nil
	case adjust:
		r.entered = b.adjustLocally(r.call, r.amount, r.address)
		return nil
	case ban:
		b.banLocally(r.call, r.banner)
		return nil
	case reset:
		return unavailable(cause)
	case take:
		b.store.health.countWithoutRedis()
	}
	if b.FailClosed {
		return unavailable(cause)
	}
	if r.entered = b.decideLocally(r.verb, r.call, r.address); r.entered != nil {
		r.entered.account.markDue()
	}
	return nil
}

// unavailable keeps the cause as text only, so that a failure of Redis is never taken for the error of
// the caller's own context.
func unavailable(cause error) error { return fmt.Errorf("%w: %s", store.ErrUnavailable, cause.Error()) }

// weight returns by how much the key's limits are divided in this process.
func (b *backend) weight(key memory.Key, now int64) (weight int64, onlyWriter bool) {
	if b.copy.onlyWriter(key, now) {
		return 1, true
	}
	return b.fleet.size(), false
}

// decideLocally answers a take or a peek from the copy. It returns what it charged, or nil.
func (b *backend) decideLocally(v verb, call *store.Call, to address) *localCharge {
	key := keyOf(call)
	stripe := b.accounts.lock(key)
	defer stripe.Unlock()
	call.At, call.Local = b.copy.now(), true
	weight, onlyWriter := b.weight(key, call.At)
	call.Admitted = b.fitsShare(call, weight, stripe.byKey[key])
	if v != take {
		return nil
	}
	b.localDecisions.Add(1)
	if !call.Admitted {
		return nil
	}
	charge := &localCharge{stripe.open(key, to), call.At, weight, make([]int64, len(call.Results))}
	usageEnds := call.At
	for i, lim := range call.Set.Limits {
		switch result := &call.Results[i]; {
		case result.Wait > 0:
		case lim.HoldsSlots():
			charge.account.slotsOf(lim).held++
			result.Count++
			usageEnds = max(usageEnds, call.At+int64(b.store.opts.Lease))
		case lim.IsRate():
			b.chargeLocally(charge, i, lim, call.Cost, result)
			usageEnds = max(usageEnds, charge.until[i])
			if lim.Paces() { // the caller sleeps until the first of the slots, not the last
				lim.Rewind(result, weight-1, call.Cost)
			}
		}
	}
	if onlyWriter {
		b.copy.stayOnlyWriter(key, usageEnds)
	}
	call.Receipt = charge
	return charge
}

// fitsShare fills in the call's results, and reports whether this process's share has room for it.
func (b *backend) fitsShare(call *store.Call, weight int64, own *account) (fits bool) {
	// A cost fits into what remains divided by the weight, rounded up, just when this fits into all of it.
	needed := min(call.Cost-1, limits.MaxCount)*weight + 1
	b.copy.states.Take(keyOf(call), call.Set, needed, call.WaitBudget, memory.Peek, call.Results)
	fits = true
	for i, lim := range call.Set.Limits {
		switch result := &call.Results[i]; {
		case lim.HoldsSlots():
			others, _ := b.copy.note(withShapes(keyOf(call), lim), othersNote)
			taken := own.held(lim) + others.Value
			if own.held(lim)*weight >= lim.N {
				taken = lim.N
			}
			*result = slotResult(lim, taken)
		case result.Wait == limits.Never && call.Cost <= lim.Capacity():
			result.Wait = shareWait
		}
		fits = fits && (call.Results[i].Wait == 0 || lim.Shadow)
	}
	return fits
}

// chargeLocally charges the set's i-th limit in the copy and in the account, whose stripe is locked.
func (b *backend) chargeLocally(c *localCharge, i int, lim *limits.Compiled, cost int64, result *limits.Result) {
	cost = min(cost, limits.MaxCount)
	c.until[i] = b.copy.states.Force(c.account.key, lim, cost*c.weight, result)
	c.account.add(debt{limit: lim, amount: cost, since: c.at, until: c.until[i], weight: c.weight})
}

// settleLocally adds delta to what a call was charged, whoever admitted it, and has Redis told of that
// and of the slots that are now held.
func (b *backend) settleLocally(call *store.Call, delta int64, to address) *localCharge {
	key, now := keyOf(call), b.copy.now()
	stripe := b.accounts.lock(key)
	weight, _ := b.weight(key, now)
	change := &localCharge{stripe.open(key, to), now, weight, make([]int64, len(call.Results))}
	original := chargeOf(call)
	for i, lim := range call.Set.Limits {
		switch {
		case original.until[i] == 0 || delta == 0:
		case delta > 0:
			b.chargeLocally(change, i, lim, delta, new(limits.Result))
		case lim.TakesRefunds() && original.until[i] > now && !original.forgotten():
			refund := min(-delta, limits.MaxCount)
			change.until[i] = original.until[i]
			b.copy.states.Refund(key, lim, refund*original.weight, original.until[i])
			change.account.add(debt{limit: lim, amount: -refund, since: now, until: original.until[i], weight: weight})
		}
	}
	stripe.Unlock()
	change.account.markDue()
	return change
}

// adjustLocally adds delta to the key's use of the call's rates, has Redis told of that, and answers the call.
func (b *backend) adjustLocally(call *store.Call, delta int64, to address) *localCharge {
	key, now := keyOf(call), b.copy.now()
	stripe := b.accounts.lock(key)
	weight, _ := b.weight(key, now)
	change := &localCharge{stripe.open(key, to), now, weight, make([]int64, len(call.Results))}
	for i, lim := range call.Set.Limits {
		switch {
		case delta > 0 && lim.IsRate():
			b.chargeLocally(change, i, lim, delta, new(limits.Result))
		case delta < 0 && lim.TakesRefunds():
			change.until[i] = b.copy.states.Credit(key, lim, -delta)
			change.account.add(debt{limit: lim, amount: delta, since: now, until: change.until[i], weight: weight, credit: true})
		}
	}
	call.Local, call.Admitted = true, b.fitsShare(call, weight, change.account)
	stripe.Unlock()
	change.account.markDue()
	return change
}

// banLocally bans the key in the copy, until a reply from Redis replaces that. Redis is not told: the refusal
// rests on an estimate. If the key is truly over its limit, its next request there starts the ban.
func (b *backend) banLocally(call *store.Call, by *limits.Compiled) {
	call.Local = true
	call.BanStarted = b.copy.states.Ban(keyOf(call), call.Set, by, call.Cost, call.WaitBudget, call.Results)
}

// chargeOf returns what an admitted call was charged. If Redis admitted it, the charge has no account.
func chargeOf(call *store.Call) *localCharge {
	if call.Local {
		return call.Receipt.(*localCharge)
	}
	charge := &localCharge{at: call.At + int64(call.Receipt.(clockShift)), weight: 1, until: make([]int64, len(call.Results))}
	for i, lim := range call.Set.Limits {
		if lim.IsRate() && call.Results[i].Wait == 0 {
			charge.until[i] = charge.at + call.Results[i].ResetAfter
		}
	}
	return charge
}

// forgotten reports whether the charge was in an account that was dropped to stay within MaxKeys.
// Redis may never have had it, so nothing is to be given back for it.
func (c *localCharge) forgotten() bool { return c != nil && c.account != nil && c.account.evicted }

// reconcile corrects the key's account for a request that has no caller any more, now that its fate is
// known. outcomes is nil unless the reply could be read. turn is the request's place in its run.
func (b *backend) reconcile(r *request, f fate, turn int, outcomes []outcome, shift clockShift) {
	if r.verb == peek || r.verb == reset || r.verb == ban {
		return
	}
	stripe, now := b.accounts.lock(r.hash), b.copy.now()
	a := stripe.open(r.hash, r.address)
	for i, lim := range r.set.Limits {
		// When in doubt, assume that Redis has the charge: it must never be made twice.
		arrived := f != neverRan && (r.verb != take || outcomes == nil || turn < outcomes[i].charged)
		switch {
		case !arrived || r.entered.forgotten():
		case lim.HoldsSlots():
			a.slotsOf(lim).leaseEnds = now + int64(b.store.opts.Lease)
		case r.entered != nil && r.entered.until[i] != 0:
			credit := r.verb == adjust && r.amount < 0
			a.confirm(debt{limit: lim, amount: r.amount, since: r.entered.at, until: r.entered.until[i], weight: r.entered.weight, credit: credit}, now)
		case r.verb == take && outcomes != nil: // Redis charged what its caller never got
			a.giveBack(lim, r.amount, now, outcomes[i].Until+int64(shift))
		}
	}
	due := a.owesRedis(now) || r.set.HasSemaphore && (r.verb == take || outcomes == nil)
	stripe.closeIfEmpty(a, now)
	stripe.Unlock()
	if due {
		a.markDue()
	}
}

// overdrawn reports whether a take that Redis has admitted fitted only because Redis had not heard of
// what this process admitted meanwhile. If so it turns the answer into a refusal, and has the charge
// given back. The account's stripe is locked, and the caller marks the account due.
func (a *account) overdrawn(call *store.Call, shift clockShift) bool {
	now := call.At + int64(shift)
	for i, lim := range call.Set.Limits {
		result := &call.Results[i]
		_, remaining, _ := lim.Usage(result)
		if lim.Shadow || remaining >= a.unreported(lim, now).Cost && (!lim.HoldsSlots() || a.held(lim) < lim.N) {
			continue
		}
		for j, until := range chargeOf(call).until {
			a.giveBack(call.Set.Limits[j], call.Cost, now, until)
		}
		call.Admitted, result.Wait = false, recheckAfter
		return true
	}
	return false
}
