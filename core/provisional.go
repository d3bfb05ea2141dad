package core

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
)

// This file decides a provisional request: one whose charge may be lowered when it is settled. Under a
// limit of five failed logins, five logins in flight fill the limit, though all may be about to succeed.
// So a refusal that is due only to unsettled charges is not final:
//
//	ask the store ----------------------------> admitted, or refused for good
//	  | due only to unsettled charges
//	  v
//	join the key's refund queue --------------> refused as Unsettled if it is full
//	  |
//	  v
//	sleep until first and woken --------------> refused as Unsettled if out of time
//	  |       ^
//	  v       | still due to them
//	ask the store again ----------------------> admitted, or refused for good
//
// A waiter holds no charge, so no more requests are in flight than the limit allows. The store counts
// the unsettled charges, those of other processes too: see limits.Unsettled.

const (
	maxRefundWaiters = 1000        // for one key, in one process
	unsettledRetry   = time.Second // nobody knows when the charges will be settled
)

// provisionalPlan returns the plan that decides the policy's provisional requests, or nil if no refund
// can make a difference to it.
func provisionalPlan(p *plan) *plan {
	if !slices.ContainsFunc(p.all.Limits, func(lim *limits.Compiled) bool { return lim.TakesRefunds() && (!lim.Shadow || lim.Bans) }) {
		return nil
	}
	counting := func(set *limits.Set) *limits.Set {
		return limits.NewSet(append(slices.Clip(set.Limits), limits.Unsettled)...)
	}
	provisional := &plan{all: counting(p.all)}
	if p.queue != nil {
		provisional.queue = new(*p.queue)
		provisional.queue.others = counting(p.queue.others)
	}
	return provisional
}

// currentPlan returns the plan that decides the request when it starts again after a wait.
func (l *Limiter) currentPlan(req *Request) *plan {
	cp := l.plans.Load()
	plan, err := cp.planFor(req)
	if err != nil { // the caller has changed its policy's slice during the call
		plan = cp.find(req.Plan)
	}
	if req.Provisional && plan.provisional != nil {
		return plan.provisional
	}
	return plan
}

// takeProvisional decides a provisional request, and counts the outcome. If the request is refused, p's
// decision says why.
func (l *Limiter) takeProvisional(ctx context.Context, p *Permit, req *Request, plan *plan) (bool, error) {
	var arrived time.Time
	if plan.queue != nil { // only then can the first answer take long, and reading the clock is not free
		arrived = time.Now()
	}
	admitted, err := l.takeInTurn(ctx, p, req, plan, l.maxWait)
	if !admitted && err == nil && l.dueToUnsettled(&p.decision) {
		left := l.maxWait
		if plan.queue != nil {
			left -= time.Since(arrived)
		}
		admitted, err = l.awaitRefunds(ctx, p, req, time.Duration(waitBudget(ctx, left)))
	}
	for admitted {
		if largest := l.largestProvisional.Load(); p.cost <= largest || l.largestProvisional.CompareAndSwap(largest, p.cost) {
			break
		}
	}
	l.count(p.key, admitted, err)
	return admitted, err
}

// dueToUnsettled reports whether a refusal is due only to unsettled charges: every limit that refused
// would admit the request if they were all refunded.
func (l *Limiter) dueToUnsettled(d *decision) bool {
	results := d.results()
	open := d.set.OpenCharges(results)
	if open == 0 {
		return false
	}
	refund, due := l.largestRefund(d, open), false
	for i, limit := range d.set.Limits {
		switch r := &results[i]; {
		case r.Wait == 0 || limit.Shadow:
		case limit.HoldsSlots() && limit.Queued(): // the request can wait its turn there afterwards
		case limit.FitsAfterRefund(r, d.cost, refund):
			due = true
		default:
			return false
		}
	}
	return due
}

// largestRefund returns the most that so many unsettled charges can give back. The store counts them and
// does not add them up. Each is taken to be as large as this request's or the largest that the limiter has
// admitted, so with mixed costs a request may wait in vain.
func (l *Limiter) largestRefund(d *decision, open int64) int64 {
	return open * min(max(d.cost, l.largestProvisional.Load()), limits.MaxCount/open)
}

// awaitRefunds takes a request whose refusal is due only to unsettled charges through the rest of the
// diagram above.
func (l *Limiter) awaitRefunds(ctx context.Context, p *Permit, req *Request, maxWait time.Duration) (bool, error) {
	w, waiters := l.queues.join(refundQueue(p.key), 1)
	defer l.queues.leave(w)
	if waiters > maxRefundWaiters {
		p.markUnsettled()
		return false, nil
	}
	giveUpAt, timeout := time.Now().Add(maxWait), time.NewTimer(maxWait)
	defer timeout.Stop()
	var poll, refilled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-timeout.C:
			p.markUnsettled()
			return false, nil
		case <-w.woken:
		case <-poll:
		case <-refilled:
		}
		admitted, err := l.takeInTurn(ctx, p, req, l.currentPlan(req), time.Until(giveUpAt))
		if admitted || err != nil || !l.dueToUnsettled(&p.decision) {
			return admitted, err
		}
		poll, refilled = l.pollForSlot(), time.After(p.longestWait())
	}
}

// longestWait returns the time after which every enforced limit admits the request, refund or none.
func (d *decision) longestWait() (wait time.Duration) {
	for i, r := range d.results() {
		if !d.set.Limits[i].Shadow {
			wait = max(wait, time.Duration(r.Wait))
		}
	}
	return wait
}

// markUnsettled records that a refusal is due only to unsettled charges, and so may be retried soon. The
// mark is a wait on limits.Unsettled, which never has one otherwise, so that a Permit need not grow.
func (d *decision) markUnsettled() {
	results := d.results()
	for i := range results {
		results[i].Wait = min(results[i].Wait, int64(unsettledRetry))
	}
	results[len(results)-1].Wait = int64(unsettledRetry)
}

// isUnsettled reports whether markUnsettled has been called.
func (d *decision) isUnsettled() bool {
	results := d.results()
	return d.set.OpenCharges(results) > 0 && results[len(results)-1].Wait > 0
}
