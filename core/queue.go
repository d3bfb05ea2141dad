package core

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/memory"
)

// There are two ways to wait. A leaky bucket books a slot, and the caller sleeps until it comes. For
// any other limit the caller stands in a line and, once first, asks the store until it is admitted.
// Nothing is booked ahead there, so a caller that leaves cannot let two others through at once.

// sharedPoll is how often the first in line asks a Store for a slot that another process may free.
const sharedPoll = 10 * time.Millisecond

// errReplanned ends a wait for a limit that an update has taken away.
var errReplanned = errors.New("the policy changed")

// takeOrWait decides a request whose policy has a queue. If it is refused, p's claim says why.
func (l *Limiter) takeOrWait(ctx context.Context, p *Permit, req *Request, plan *plan) (admitted bool, err error) {
	var patience int64
	if plan.queue != nil && plan.queue.spec.Kind == limits.Leaky {
		patience = l.patience(ctx)
	}
	admitted, err = l.takeUnlessLine(ctx, &p.claim, req.Key, plan, patience)
	switch {
	case err != nil || plan.queue == nil:
	case plan.queue.spec.Kind == limits.Leaky:
		if admitted {
			err = l.waitForSlot(ctx, &p.claim, plan.queue)
		}
	case !admitted && p.refusedOnlyBy(plan.queue.index):
		admitted, err = l.waitInLine(ctx, p, req, plan)
		if errors.Is(err, errReplanned) {
			return l.takeOrWait(ctx, p, req, l.catalog.Load().find(req.Plan))
		}
	}
	l.count(p.key, admitted, err)
	return admitted, err
}

// patience returns the longest that the caller may be made to wait.
func (l *Limiter) patience(ctx context.Context) int64 {
	if deadline, ok := ctx.Deadline(); ok {
		// A turn that comes at the deadline itself is too late.
		return int64(max(min(l.maxWait, time.Until(deadline)-1), 0))
	}
	return int64(l.maxWait)
}

// takeUnlessLine is take, but refuses a caller that would pass those who are waiting.
func (l *Limiter) takeUnlessLine(ctx context.Context, c *claim, key string, plan *plan, patience int64) (bool, error) {
	firstCost := l.lines.firstCost(c.key)
	if firstCost == 0 || plan.queue == nil || plan.queue.spec.Kind == limits.Leaky {
		return l.take(ctx, c, key, plan.all, patience, memory.Charge)
	}
	if _, err := l.take(ctx, c, key, plan.all, patience, memory.Look); err != nil {
		return false, err
	}
	// If the line is full, there is room again when its first caller is through.
	if r := &c.readings()[plan.queue.index]; r.Wait != limits.Never {
		r.Wait = plan.queue.spec.TurnWait(r, firstCost)
	}
	return false, nil
}

// refusedOnlyBy reports whether waiting for the policy's i-th limit is all that the claim needs.
func (c *claim) refusedOnlyBy(i int) bool {
	for j, r := range c.readings() {
		if r.Wait == limits.Never && j == i || r.Wait > 0 && j != i && !c.set.Specs[j].Shadow {
			return false
		}
	}
	return true
}

func (l *Limiter) waitForSlot(ctx context.Context, c *claim, q *queuePlan) error {
	delay := q.spec.Delay(&c.readings()[q.index], c.cost)
	if delay <= 0 {
		return nil
	}
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		l.cancel(c)
		return ctx.Err()
	}
}

// waitInLine queues a caller whose claim was refused by the queued limit alone.
func (l *Limiter) waitInLine(ctx context.Context, p *Permit, req *Request, plan *plan) (bool, error) {
	q := plan.queue
	refused := &p.readings()[q.index]

	// The places in the queue are a semaphore in the store, so their number holds across processes.
	place := claim{key: p.key, cost: 1}
	if ok, err := l.take(ctx, &place, req.Key, q.place, 0, memory.Charge); !ok {
		return false, err
	}
	defer l.settle(&place, 0, true)

	w, lineCost := l.lines.join(p.key, p.cost)
	defer l.lines.leave(w)
	if late := q.spec.LineWait(refused, lineCost) - l.patience(ctx); late > 0 {
		refused.Wait = late
		return false, nil
	}

	others := claim{key: p.key, cost: p.cost}
	if ok, err := l.take(ctx, &others, req.Key, q.others, 0, memory.Charge); !ok {
		p.claim = others
		return false, err
	}
	turn := &waited{claim{key: p.key, cost: p.cost}, q.index}
	ok, err := l.awaitTurn(ctx, w, &turn.claim, req, q)
	if !ok {
		l.cancel(&others)
		if err == nil && turn.set == q.queued {
			*refused = turn.readings()[0]
		}
		return false, err
	}
	p.claim, p.waited = others, turn
	return true, nil
}

// awaitTurn asks for the queued limit whenever w is first and the answer may have changed, until it
// is admitted or out of time.
func (l *Limiter) awaitTurn(ctx context.Context, w *waiter, c *claim, req *Request, q *queuePlan) (bool, error) {
	maxWait := l.maxWait
	if q.spec.Timed() {
		maxWait++ // lets in all whose turn comes exactly at MaxWait
	}
	giveUp := time.Now().Add(maxWait)
	timeout := time.NewTimer(maxWait)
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
		current := l.catalog.Load().find(req.Plan).queue
		if current == nil || current.spec.ID != q.spec.ID {
			return false, errReplanned
		}
		if ok, err := l.take(ctx, c, req.Key, current.queued, 0, memory.Charge); ok || err != nil {
			return ok, err
		}
		switch wait := time.Duration(c.readings()[0].Wait); {
		case q.spec.Timed() && wait > time.Until(giveUp):
			return false, nil
		case q.spec.Timed():
			retry = time.After(wait)
		case l.ledger != nil:
			retry = time.After(sharedPoll)
		}
	}
}
