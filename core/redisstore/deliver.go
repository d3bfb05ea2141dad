package redisstore

import (
	"errors"
	"math"
	"slices"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/store"
)

// This file acts on a batch's replies: it refreshes the local copy, and answers the callers.

var errNoOutcome = errors.New("the reply from Redis says nothing of the request")

// An outcome is what a run did to one limit.
type outcome struct {
	state
	charged int // the first so many of the run's requests
}

// deliver hands each run its reply. Those from before overtakenAt, on Redis's clock, are outdated.
func deliver(runs []*run, replies []reply, overtakenAt int64) {
	var (
		last    *backend
		lastNow int64
		receipt any // a clockShift, boxed once for all the runs that share it
	)
	for i, r := range runs {
		reply, b := &replies[i], r.requests[0].backend
		if b != last || reply.now != lastNow {
			now := b.copy.now()
			last, lastNow, receipt = b, reply.now, clockShift(now-reply.now)
			b.copy.expireRefusals(now)
		}
		reply.outdated = reply.now < overtakenAt
		b.deliver(r, reply, receipt)
	}
}

func (b *backend) deliver(r *run, reply *reply, receipt any) {
	shift, key := receipt.(clockShift), r.requests[0].hash
	outcomes := reply.outcomes(r, make([]outcome, 0, 4))
	if outcomes == nil {
		giveUp(r.requests, errNoOutcome)
	}
	for turn, req := range r.requests {
		if !req.claim() {
			b.reconcile(req, reply.fate, turn, outcomes, shift)
			b.warnLate(req, reply, turn, outcomes)
		}
	}
	if outcomes == nil {
		return
	}

	stripe := b.accounts.lock(key)
	if r.op.verb != peek {
		b.refreshCopy(stripe, key, r.op, reply, outcomes, shift)
	}
	var overdrawn *account
	for turn, req := range r.requests {
		if !req.answered {
			continue
		}
		if req.verb.decides() {
			req.call.Receipt = receipt
			reply.answer(req.call, turn, outcomes)
		} else {
			reply.answerChange(req, turn, outcomes)
		}
		if req.verb == take && b.recordTake(stripe, req, turn, outcomes, shift) {
			overdrawn = stripe.byKey[key]
			b.warnLate(req, reply, turn, outcomes)
		}
		req.done <- nil
	}
	stripe.Unlock()
	if overdrawn != nil {
		overdrawn.markDue()
	}
}

// outcomes appends one for each limit of the run's set. It returns nil if the reply does not give them.
func (reply *reply) outcomes(r *run, outcomes []outcome) []outcome {
	if reply.fate != ran && reply.fate != replayed {
		return nil
	}
	shortfalls := reply.shortfalls
	for _, lim := range r.op.set.Limits {
		o := outcome{state: state{limits.State{Until: reply.now}, lim}}
		if lim.Stateful() {
			var err error
			if o.state, err = readState(reply.value, lim, reply.now); err != nil {
				return nil
			}
			if o.charged = r.op.times(len(r.requests)); shortfalls != nil {
				o.charged, shortfalls = o.charged-shortfalls[0], shortfalls[1:]
			}
		}
		outcomes = append(outcomes, o)
	}
	return outcomes
}

// refreshCopy keeps what the reply shows of the key, plus what Redis has yet to hear from this process.
func (b *backend) refreshCopy(stripe *accountStripe, key memory.Key, o *op, reply *reply, outcomes []outcome, shift clockShift) {
	a, now := stripe.byKey[key], reply.now+int64(shift)
	// Others may still owe for what they admitted on their shares, so the first to repay is not the only writer.
	othersMayOwe := o.verb == repay && b.fleet.size() > 1 && !b.copy.onlyWriter(key, now)
	b.copy.noteWrite(key, reply, othersMayOwe, now, lastTill(reply.value, reply.now)+int64(shift))
	for i := range outcomes {
		switch lim := outcomes[i].limit; {
		case lim.IsRate() || lim.IsBan():
			unreported := a.unreported(lim, now)
			if unreported.Cost > 0 {
				weight, _ := b.weight(key, now)
				unreported.Cost *= weight
			}
			b.copy.states.Put(key, lim, memory.Sighting{
				State: &outcomes[i].State, Shift: int64(shift), Unreported: unreported, Outdated: reply.outdated && o.verb == take,
			})
		case lim.HoldsSlots():
			others, until := heldByOthers(reply.value, lim, b.holder, reply.now)
			b.copy.setNote(withShapes(key, lim), othersNote, others, until+int64(shift))
			if a != nil && o.verb == settle {
				if a.slotsOf(lim).leaseEnds = 0; o.marks.at(i) > 0 {
					a.slotsOf(lim).leaseEnds = now + int64(o.lease)
				}
			}
		}
	}
	if a != nil {
		stripe.closeIfEmpty(a, now)
	}
}

// answer fills in the call of the run's turn-th request, as if each had been sent alone, in order.
func (reply *reply) answer(call *store.Call, turn int, outcomes []outcome) {
	call.At, call.Admitted = reply.now, true
	for i, lim := range call.Set.Limits {
		o, result := &outcomes[i], &call.Results[i]
		lim.FillResult(result, &o.State, reply.now)
		if turn >= o.charged {
			result.Wait = lim.Wait(&o.State, reply.now, call.Cost, call.WaitBudget)
			call.Admitted = call.Admitted && (result.Wait == 0 || lim.Shadow)
			continue
		}
		if result.Wait = 0; reply.fate == ran {
			lim.Rewind(result, int64(o.charged-turn-1), call.Cost)
		}
	}
	call.Set.ApplyBans(call.Results)
}

// answerChange fills in the call of the run's turn-th request, if that is not a take or a peek.
func (reply *reply) answerChange(req *request, turn int, outcomes []outcome) {
	call, charges := req.call, req.call.Settled
	switch req.verb {
	case ban:
		reply.answer(call, math.MaxInt, outcomes)
		call.BanStarted = turn < outcomes[call.Set.BanIndex(req.banner.Shadow)].charged
	case adjust:
		reply.answer(call, math.MaxInt, outcomes)
		charges = call.Results
	}
	for i := range charges {
		if req.raised(i, turn, outcomes) {
			reply.resultAfter(&charges[i], req, i, turn, outcomes)
		}
	}
}

// raised reports whether the run's turn-th request added to the usage of its set's i-th limit, a rate.
func (r *request) raised(i, turn int, outcomes []outcome) bool {
	return r.amount > 0 && r.set.Limits[i].IsRate() && turn < outcomes[i].charged && (r.verb != settle || r.marks.at(i) != unmarked)
}

// resultAfter sets r, but for its Wait, to the usage that a request left which raised it.
func (reply *reply) resultAfter(r *limits.Result, req *request, i, turn int, outcomes []outcome) {
	lim, o := req.set.Limits[i], outcomes[i]
	lim.CarryOver(&o.State, o.limit, reply.now)
	if lim.FillResult(r, &o.State, reply.now); reply.fate == ran {
		lim.Rewind(r, int64(o.charged-turn-1), min(req.amount, limits.MaxCount))
	}
}

// warnLate reports the warnings that a request crossed in Redis, when no caller will hear of its charge.
func (b *backend) warnLate(req *request, reply *reply, turn int, outcomes []outcome) {
	if !req.set.HasWarning || outcomes == nil {
		return
	}
	for i, lim := range req.set.Limits {
		if !req.raised(i, turn, outcomes) {
			continue
		}
		var result limits.Result
		if reply.resultAfter(&result, req, i, turn, outcomes); lim.Crossed(&result, req.amount) {
			go b.OnWarning(req.userKey, lim, result) // Observe may be slow, or call the limiter
		}
	}
}

// recordTake follows up Redis's answer to a take whose caller is waiting. It reports whether it has left
// something in the key's account that is due at once.
func (b *backend) recordTake(stripe *accountStripe, req *request, turn int, outcomes []outcome, shift clockShift) (due bool) {
	call, now := req.call, req.call.At+int64(shift)
	// Redis has the last word, also on a value that the two sides read differently.
	if i := slices.IndexFunc(outcomes, func(o outcome) bool {
		return o.limit.Stateful() && !o.limit.Shadow && turn >= o.charged
	}); i >= 0 && call.Admitted {
		call.Admitted, call.Results[i].Wait = false, recheckAfter
	}
	if !call.Admitted {
		if call.Set.OpenCharges(call.Results) == 0 { // otherwise a refund may come at any moment
			b.copy.noteRefusal(req.hash, call.Set, now)
		}
		return false
	}
	if a := stripe.byKey[req.hash]; a != nil {
		due = a.overdrawn(call, shift)
	}
	for i, lim := range call.Set.Limits {
		if lim.HoldsSlots() && call.Results[i].Wait == 0 {
			slots := stripe.open(req.hash, req.address).slotsOf(lim)
			if slots.leaseEnds = now + int64(req.lease); call.Admitted {
				slots.held++
			}
		}
	}
	return due
}
