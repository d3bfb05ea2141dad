package core

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
)

// There are two ways to wait. A leaky bucket books a slot, and the caller sleeps until it comes. For
// any other limit the caller stands in a line and, once first, asks the store until it is admitted.
// Nothing is booked ahead there, so a caller that leaves cannot let two others through at once.

// sharedPoll is how often the first in line asks a Store for a slot that another process may free.
const sharedPoll = 10 * time.Millisecond

// errPolicyChanged ends a wait for a limit that an update has taken away.
var errPolicyChanged = errors.New("the policy changed")

// takeOrWait decides a request whose policy has a queue. If it is refused, p's decision says why.
func (l *Limiter) takeOrWait(ctx context.Context, p *Permit, req *Request, plan *plan, maxWait time.Duration) (admitted bool, err error) {
	q := plan.queue
	switch {
	case q == nil: // an update took it away
		admitted, err = l.take(ctx, &p.decision, req.Key, plan.all, 0, memory.Charge)
	case q.limit.Paces():
		if admitted, err = l.take(ctx, &p.decision, req.Key, plan.all, waitBudget(ctx, maxWait), memory.Charge); admitted {
			err = l.waitForSlot(ctx, &p.decision, q)
		}
	default:
		admitted, err = l.takeUnlessWaiters(ctx, &p.decision, req.Key, plan)
		if !admitted && err == nil && p.refusedOnlyBy(q.index) {
			giveUpAt := time.Now().Add(maxWait)
			if admitted, err = l.waitInQueue(ctx, p, req, q, giveUpAt); errors.Is(err, errPolicyChanged) {
				return l.takeOrWait(ctx, p, req, l.plans.Load().find(req.Plan), time.Until(giveUpAt))
			}
		}
	}
	l.count(p.key, admitted, err)
	return admitted, err
}

// waitBudget returns the longest that the caller may be made to wait.
func waitBudget(ctx context.Context, maxWait time.Duration) int64 {
	if deadline, ok := ctx.Deadline(); ok {
		maxWait = min(maxWait, time.Until(deadline)-1) // a turn that comes at the deadline is too late
	}
	return int64(max(maxWait, 0))
}

// takeUnlessWaiters is take for a plan with a queue. It refuses a caller that would pass those who wait.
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
	// If the queue is full, there is room again when its first caller is through.
	if r := &d.results()[q.index]; r.Wait != limits.Never && (mode == memory.Peek || d.queueFull()) {
		r.Wait = q.limit.RetryBehind(r, firstCost)
	}
	return false, nil
}

func (d *decision) queueFull() bool {
	hidden := d.results()[d.set.Visible:]
	return len(hidden) > 0 && hidden[0].Wait > 0
}

// refusedOnlyBy reports whether waiting for the policy's i-th limit is all that the decision needs.
func (d *decision) refusedOnlyBy(i int) bool {
	for j, r := range d.results() {
		if r.Wait == limits.Never && j == i || r.Wait > 0 && j != i && !d.set.Limits[j].Shadow {
			return false
		}
	}
	return true
}

func (l *Limiter) waitForSlot(ctx context.Context, d *decision, q *queuePlan) error {
	delay := q.limit.Delay(&d.results()[q.index], d.cost)
	if delay <= 0 {
		return nil
	}
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		l.cancel(d)
		return ctx.Err()
	}
}

// waitInQueue queues a caller whose decision was refused by the queued limit alone.
func (l *Limiter) waitInQueue(ctx context.Context, p *Permit, req *Request, q *queuePlan, giveUpAt time.Time) (bool, error) {
	refused := &p.results()[q.index]

	// The places in the queue are a semaphore in the store, so their number holds across processes.
	queueSlot := decision{key: p.key, cost: 1}
	if ok, err := l.take(ctx, &queueSlot, req.Key, q.queueSlot, 0, memory.Charge); !ok {
		return false, err
	}
	defer l.settle(&queueSlot, 0, true)

	w, queueCost := l.queues.join(p.key, p.cost)
	defer l.queues.leave(w)
	if q.limit.IsRate() {
		wait := max(q.limit.QueueWait(refused, queueCost), refused.Wait)
		if late := wait - waitBudget(ctx, time.Until(giveUpAt)); late > 0 {
			refused.Wait = late
			return false, nil
		}
		giveUpAt = giveUpAt.Add(time.Nanosecond) // lets in all whose turn comes exactly at MaxWait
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
		if err == nil && turn.set == q.queued {
			*refused = turn.results()[0]
		} else if err == nil && turn.set != nil { // the limit was updated
			p.decision = turn.decision
		}
		return false, err
	}
	p.decision, p.queued = others, turn
	return true, nil
}

// awaitTurn asks for the queued limit whenever w is first and the answer may have changed, until it
// is admitted or out of time.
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
		current := l.plans.Load().find(req.Plan).queue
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
		case l.backend != nil:
			retry = time.After(sharedPoll)
		}
	}
}
