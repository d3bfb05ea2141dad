package core

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
)

// This file makes a caller wait when its policy has a limit with a queue. There are two ways to wait.
//
// A leaky bucket admits the caller at once and books a time for it. The caller sleeps until then.
//
// Any other limit books nothing ahead, so a caller that leaves cannot let two others through together.
// The caller joins its key's wait queue (waitqueue.go), and only the first waiter asks the store:
//
//	try the whole policy, unless others wait --> admitted, or refused if waiting cannot help
//	  | only the queued limit is in the way
//	  v
//	take a queue slot, join the wait queue ----> refused if it is full or the wait is too long
//	  |
//	  v
//	charge the policy's other limits ----------> refused if one of them refuses
//	  |
//	  v
//	sleep until first and woken ---------------> out of time, context ended, or Update removed the
//	  |       ^                                  limit: the other limits are refunded
//	  v       | not yet
//	ask for the queued limit ------------------> admitted
//
// A caller whose limit was removed starts again from the top, under the new policy.

// errPolicyChanged ends a wait for a limit that an update has taken away.
var errPolicyChanged = errors.New("the policy changed")

// takeInTurn decides a request, waiting up to maxWait if its policy has a queue. If the request is
// refused, p's decision says why. The caller counts the outcome.
func (l *Limiter) takeInTurn(ctx context.Context, p *Permit, req *Request, plan *plan, maxWait time.Duration) (admitted bool, err error) {
	q := plan.queue
	switch {
	case q == nil:
		admitted, err = l.take(ctx, &p.decision, req.Key, plan.all, 0, memory.Charge)
	case q.limit.Paces():
		if admitted, err = l.take(ctx, &p.decision, req.Key, plan.all, waitBudget(ctx, maxWait), memory.Charge); admitted {
			err = l.waitForSlot(ctx, &p.decision, req, q)
		}
	default:
		admitted, err = l.takeUnlessWaiters(ctx, &p.decision, req.Key, plan)
		if !admitted && err == nil && p.refusedOnlyBy(q.index) {
			giveUpAt := time.Now().Add(maxWait)
			if admitted, err = l.waitInQueue(ctx, p, req, q, giveUpAt); errors.Is(err, errPolicyChanged) {
				return l.takeInTurn(ctx, p, req, l.currentPlan(req), time.Until(giveUpAt))
			}
		}
	}
	return admitted, err
}

// waitBudget returns the longest that the caller may be made to wait, in nanoseconds: maxWait, or less
// if the context's deadline is sooner.
func waitBudget(ctx context.Context, maxWait time.Duration) int64 {
	if deadline, ok := ctx.Deadline(); ok {
		maxWait = min(maxWait, time.Until(deadline)-1) // a turn that comes at the deadline is too late
	}
	return int64(max(maxWait, 0))
}

// takeUnlessWaiters is take, without waiting, for a plan with a queue. While others wait for the key
// it charges nothing and refuses, so that a newcomer cannot overtake them.
func (l *Limiter) takeUnlessWaiters(ctx context.Context, d *decision, key string, plan *plan) (bool, error) {
	q, mode := plan.queue, memory.Charge
	firstCost := l.queues.firstCost(d.key)
	if firstCost > 0 && !q.limit.Paces() {
		mode = memory.Peek
	}
	admitted, err := l.take(ctx, d, key, plan.all, 0, mode)
	if err != nil || admitted && mode == memory.Charge {
		return admitted, err
	}
	// A caller that is refused because of the waiters, or of a full queue, is told to retry when the
	// first waiter should have been admitted.
	if r := &d.results()[q.index]; r.Wait != limits.Never && (mode == memory.Peek || d.queueFull()) {
		r.Wait = q.limit.RetryBehind(r, firstCost)
	}
	return false, nil
}

// queueFull reports whether the hidden semaphore that bounds the queue refused the request.
func (d *decision) queueFull() bool {
	hidden := d.results()[d.set.Visible:]
	return len(hidden) > 0 && hidden[0].Wait > 0 && d.set.Limits[d.set.Visible].HoldsSlots()
}

// refusedOnlyBy reports whether waiting for the policy's i-th limit can get the request admitted: that
// limit can hold the cost, and no other enforced limit refused.
func (d *decision) refusedOnlyBy(i int) bool {
	for j, r := range d.results() {
		if r.Wait == limits.Never && j == i || r.Wait > 0 && j != i && !d.set.Limits[j].Shadow {
			return false
		}
	}
	return true
}

// waitForSlot sleeps until the time that a leaky bucket booked for the admitted decision. If the
// context ends first, it cancels the decision.
func (l *Limiter) waitForSlot(ctx context.Context, d *decision, req *Request, q *queuePlan) error {
	delay := q.limit.Delay(&d.results()[q.index], d.cost)
	if delay <= 0 {
		return nil
	}
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		l.cancel(d)
		l.warnAdmitted(ctx, d, req)
		return ctx.Err()
	}
}

// waitInQueue takes a caller that only the queued limit refused through the rest of the diagram above.
// If it is admitted, p holds two decisions: one for the other limits and one for the queued limit. If
// it is refused, p's decision says why.
func (l *Limiter) waitInQueue(ctx context.Context, p *Permit, req *Request, q *queuePlan, giveUpAt time.Time) (bool, error) {
	refused := &p.results()[q.index]

	// The queue's length is bounded by a semaphore in the store, so the bound holds across processes.
	queueSlot := decision{key: p.key, cost: 1}
	if ok, err := l.take(ctx, &queueSlot, req.Key, q.queueSlot, 0, memory.Charge); !ok {
		return false, err
	}
	if q.queueSlot.HasSemaphore {
		defer l.amend(&queueSlot, 0, true, nil) // not settle, whose wake-up would make a waiter for refunds ask without end
	}

	w, queueCost := l.queues.join(p.key, p.cost)
	defer l.queues.leave(w)
	if q.limit.IsRate() {
		// A rate's wait can be worked out, so refuse now if it is too long. The retry time is when the
		// wait would fit the budget.
		wait := max(q.limit.QueueWait(refused, queueCost), refused.Wait)
		if late := wait - waitBudget(ctx, time.Until(giveUpAt)); late > 0 {
			refused.Wait = late
			return false, nil
		}
		giveUpAt = giveUpAt.Add(time.Nanosecond) // so that a turn at exactly MaxWait beats the timeout
	}

	others := decision{key: p.key, cost: p.cost}
	if ok, err := l.take(ctx, &others, req.Key, q.others, 0, memory.Charge); !ok {
		if err == nil && !others.queueFull() {
			p.decision = others
		}
		return false, err
	}
	turn := &queuedDecision{decision{key: p.key, cost: p.cost}, q.index}
	ok, err := l.awaitTurn(ctx, w, &turn.decision, req, q, giveUpAt)
	if !ok {
		l.cancel(&others)
		l.warnAdmitted(ctx, &others, req) // later charges may have stood on top of it, and seen no crossing
		if err == nil && turn.set == q.queued {
			*refused = turn.results()[0]
		} else if err == nil && turn.set != nil { // an update replaced the limit, so report the new one
			p.decision = turn.decision
		}
		return false, err
	}
	p.decision, p.queued = others, turn
	return true, nil
}

// awaitTurn asks the store for the queued limit each time that w is the first waiter and the answer
// may have changed, until the request is admitted or out of time. The latest answer is left in d.
func (l *Limiter) awaitTurn(ctx context.Context, w *waiter, d *decision, req *Request, q *queuePlan, giveUpAt time.Time) (bool, error) {
	timeout := time.NewTimer(time.Until(giveUpAt))
	defer timeout.Stop()
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-timeout.C:
			return false, nil
		case <-w.woken:
		case <-retry:
		}
		current := l.currentPlan(req).queue
		if current == nil || current.limit.StateID != q.limit.StateID {
			return false, errPolicyChanged
		}
		if ok, err := l.take(ctx, d, req.Key, current.queued, 0, memory.Charge); ok || err != nil {
			return ok, err
		}
		switch wait := time.Duration(d.results()[0].Wait); {
		case q.limit.IsRate() && int64(wait) > waitBudget(ctx, time.Until(giveUpAt)):
			return false, nil
		case q.limit.IsRate():
			retry = time.After(wait)
		default:
			retry = l.pollForSlot()
		}
	}
}
