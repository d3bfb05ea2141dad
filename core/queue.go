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

// errReplanned ends a wait for a limit that an update has taken away.
var errReplanned = errors.New("the policy changed")

// takeOrWait decides a request whose policy has a queue. If it is refused, p's claim says why.
func (l *Limiter) takeOrWait(ctx context.Context, p *Permit, req *Request, plan *plan, maxWait time.Duration) (admitted bool, err error) {
	q := plan.queue
	switch {
	case q == nil: // an update took it away
		admitted, err = l.take(ctx, &p.claim, req.Key, plan.all, 0, memory.Charge)
	case q.spec.Kind == limits.Leaky:
		if admitted, err = l.take(ctx, &p.claim, req.Key, plan.all, patience(ctx, maxWait), memory.Charge); admitted {
			err = l.waitForSlot(ctx, &p.claim, q)
		}
	default:
		admitted, err = l.takeUnlessLine(ctx, &p.claim, req.Key, plan)
		if !admitted && err == nil && p.refusedOnlyBy(q.index) {
			giveUp := time.Now().Add(maxWait)
			if admitted, err = l.waitInLine(ctx, p, req, q, giveUp); errors.Is(err, errReplanned) {
				return l.takeOrWait(ctx, p, req, l.catalog.Load().find(req.Plan), time.Until(giveUp))
			}
		}
	}
	l.count(p.key, admitted, err)
	return admitted, err
}

// patience returns the longest that the caller may be made to wait.
func patience(ctx context.Context, maxWait time.Duration) int64 {
	if deadline, ok := ctx.Deadline(); ok {
		maxWait = min(maxWait, time.Until(deadline)-1) // a turn that comes at the deadline is too late
	}
	return int64(max(maxWait, 0))
}

// takeUnlessLine is take for a plan with a queue. It refuses a caller that would pass those who wait.
func (l *Limiter) takeUnlessLine(ctx context.Context, c *claim, key string, plan *plan) (bool, error) {
	q, mode := plan.queue, memory.Charge
	firstCost := l.lines.firstCost(c.key)
	if firstCost > 0 && q.spec.Kind != limits.Leaky {
		mode = memory.Look
	}
	admitted, err := l.take(ctx, c, key, plan.all, 0, mode)
	if err != nil || admitted && mode == memory.Charge {
		return admitted, err
	}
	// If the queue is full, there is room again when its first caller is through.
	if r := &c.readings()[q.index]; r.Wait != limits.Never && (mode == memory.Look || c.outOfPlaces()) {
		r.Wait = q.spec.TurnWait(r, firstCost)
	}
	return false, nil
}

func (c *claim) outOfPlaces() bool {
	hidden := c.readings()[c.set.Shown:]
	return len(hidden) > 0 && hidden[0].Wait > 0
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
func (l *Limiter) waitInLine(ctx context.Context, p *Permit, req *Request, q *queuePlan, giveUp time.Time) (bool, error) {
	refused := &p.readings()[q.index]

	// The places in the queue are a semaphore in the store, so their number holds across processes.
	place := claim{key: p.key, cost: 1}
	if ok, err := l.take(ctx, &place, req.Key, q.place, 0, memory.Charge); !ok {
		return false, err
	}
	defer l.settle(&place, 0, true)

	w, lineCost := l.lines.join(p.key, p.cost)
	defer l.lines.leave(w)
	if q.spec.Timed() {
		wait := max(q.spec.LineWait(refused, lineCost), refused.Wait)
		if late := wait - patience(ctx, time.Until(giveUp)); late > 0 {
			refused.Wait = late
			return false, nil
		}
		giveUp = giveUp.Add(time.Nanosecond) // lets in all whose turn comes exactly at MaxWait
	}

	others := claim{key: p.key, cost: p.cost}
	if ok, err := l.take(ctx, &others, req.Key, q.others, 0, memory.Charge); !ok {
		if err == nil && !others.outOfPlaces() {
			p.claim = others
		}
		return false, err
	}
	turn := &waited{claim{key: p.key, cost: p.cost}, q.index}
	ok, err := l.awaitTurn(ctx, w, &turn.claim, req, q, giveUp)
	if !ok {
		l.cancel(&others)
		if err == nil && turn.set == q.queued {
			*refused = turn.readings()[0]
		} else if err == nil && turn.set != nil { // the limit was updated
			p.claim = turn.claim
		}
		return false, err
	}
	p.claim, p.waited = others, turn
	return true, nil
}

// awaitTurn asks for the queued limit whenever w is first and the answer may have changed, until it
// is admitted or out of time.
func (l *Limiter) awaitTurn(ctx context.Context, w *waiter, c *claim, req *Request, q *queuePlan, giveUp time.Time) (bool, error) {
	timeout := time.NewTimer(time.Until(giveUp))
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
		case q.spec.Timed() && int64(wait) > patience(ctx, time.Until(giveUp)):
			return false, nil
		case q.spec.Timed():
			retry = time.After(wait)
		case l.ledger != nil:
			retry = time.After(sharedPoll)
		}
	}
}
