package shed

import (
	"context"
	"time"
)

// A request is held up only on suspicion while its group has found no queue at the backend and lost no
// client. After MaxWait/suspicionShare such a request is let through, and the limit grows by one.
// A route that has merely turned from milliseconds to seconds would otherwise be refused for as long as
// experiments at that pace take.
const suspicionShare = 4

// enqueue puts a request in the queue, which may push another out. It needs g.mu held.
func (g *Gate) enqueue(ctx context.Context, r *route, key string, rank int) *waiter {
	r.pressure.enter(g.now)
	w := g.queue.push(ctx, r, key, rank, g.now)
	if g.queue.len > g.maxQueue {
		g.refuse(g.queue.last())
	}
	return w
}

// await waits until w is admitted, refused or abandoned.
func (g *Gate) await(w *waiter) (*Slot, error) {
	timer := time.NewTimer(g.reviewWaiter(w))
	defer timer.Stop()
	for done := w.ctx.Done(); ; {
		select {
		case s := <-w.verdict:
			if s == nil {
				return nil, ErrOverloaded
			}
			return s, nil
		case <-timer.C:
			timer.Reset(g.reviewWaiter(w))
		case <-done:
			if g.abandon(w) {
				return nil, w.ctx.Err()
			}
			done = nil // the verdict came first, and is in the channel
		}
	}
}

// reviewWaiter ends w's wait if that has lasted long enough, and returns when to review it again.
func (g *Gate) reviewWaiter(w *waiter) time.Duration {
	g.lock()
	defer g.mu.Unlock()
	g.review(w.lane.route) // which no arrival may have done for a while
	if g.serveQueue(); !w.queued {
		return g.maxWait
	}
	group, waited, longest, onSuspicion := w.lane.route.group, g.now-w.since, g.maxWait, g.maxWait/suspicionShare+1
	if group != nil && group.search.proven && group.pressure.lasting(g.now) && w.lane.rank < Ranks-1 {
		longest = min(longest, max(shortWait*group.recent, lateSlack))
	}
	switch {
	case group != nil && waited >= onSuspicion && group.onlySuspected(g.now-onSuspicion) && g.belowCeiling():
		group.search.limit++
		g.serve(w)
	case waited >= longest:
		g.refuse(w)
	default:
		return min(onSuspicion, longest-waited)
	}
	return g.maxWait
}

// abandon takes w out of the queue, or reports false if it already has its verdict.
func (g *Gate) abandon(w *waiter) bool {
	g.lock()
	defer g.mu.Unlock()
	if !w.queued {
		return false
	}
	g.queue.remove(w)
	w.lane.route.pressure.abandon(g.now-w.since, g.now)
	g.abandoned++
	return true
}

// The methods below need g.mu held.

// serveQueue admits waiters for as long as there is room.
func (g *Gate) serveQueue() {
	for g.queue.len > 0 && g.belowCeiling() {
		w := g.queue.next(g.now)
		if w == nil {
			return
		}
		g.serve(w)
	}
}

func (g *Gate) serve(w *waiter) {
	s := g.admit(w.ctx, w.lane.route)
	s.client, s.waited = w.lane.client, g.now-w.since
	s.client.inFlight++
	g.queue.remove(w)
	s.route.pressure.serve(g.now)
	w.verdict <- s
}

func (g *Gate) refuse(w *waiter) {
	g.queue.remove(w)
	w.lane.route.pressure.refuse(g.now)
	g.refused++
	w.lane.route.refused++
	w.verdict <- nil
}
