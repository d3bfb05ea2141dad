// Package shed is the overload protection behind core.Shedder: a concurrency limit that finds its
// own value, with a short queue in front. algorithm.go makes every decision about the limit; the
// other files keep its books.
package shed

import (
	"context"
	"errors"
	"sync"
	"time"
)

// ErrOverloaded is the refusal.
var ErrOverloaded = errors.New("sluice: overloaded")

// maxSpareSlots bounds the memory kept for reuse after a surge.
const maxSpareSlots = 1024

// A Gate admits, queues and refuses requests. It is safe for concurrent use. It has no goroutine:
// its state moves when a request comes or goes.
type Gate struct {
	maxHeld  int // the most slots held at once; 0 for no ceiling
	maxQueue int
	maxWait  time.Duration
	epoch    time.Time

	mu                           sync.Mutex
	algorithm                    algorithm
	queue                        queue
	held                         int // slots not yet given back, stragglers included
	spare                        []*Slot
	admitted, refused, abandoned uint64
}

// New returns a Gate with nothing in flight. The caller has checked the bounds.
func New(maxHeld, maxQueue int, maxWait time.Duration) *Gate {
	return &Gate{maxHeld: maxHeld, maxQueue: maxQueue, maxWait: maxWait, epoch: time.Now()}
}

// Acquire returns a slot, ErrOverloaded, or the context's error. The rank is from 0 to topRank.
func (g *Gate) Acquire(ctx context.Context, rank int) (*Slot, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	slot, w, patience := g.arrive(ctx, rank, g.now())
	if slot != nil {
		return slot, nil
	}
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	select {
	case slot = <-w.verdict:
	case <-timeout.C:
		g.timeOut(w, g.now())
		slot = <-w.verdict
	case <-ctx.Done():
		if g.abandon(w) {
			return nil, ctx.Err()
		}
		slot = <-w.verdict
	}
	if slot == nil {
		return nil, ErrOverloaded
	}
	return slot, nil
}

// Stats returns the present state: the fields of core.ShedderStats.
func (g *Gate) Stats() (limit, inFlight, queued int, admitted, refused, abandoned uint64) {
	now := g.now()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.advance(now)
	limit = g.algorithm.limit
	if g.maxHeld > 0 && (limit == noLimit || limit > g.maxHeld) {
		limit = g.maxHeld
	}
	return limit, g.held, g.queue.length, g.admitted, g.refused, g.abandoned
}

func (g *Gate) now() time.Duration { return time.Since(g.epoch) }

// arrive returns a slot, or else a waiter and how long it may wait for its verdict.
func (g *Gate) arrive(ctx context.Context, rank int, now time.Duration) (*Slot, *waiter, time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.advance(now)
	g.algorithm.round.arrivals++
	if g.hasRoom() {
		return g.admit(ctx), nil, 0
	}
	w := &waiter{ctx: ctx, rank: rank, verdict: make(chan *Slot, 1)}
	g.queue.push(w)
	if g.queue.length > g.maxQueue {
		g.refuse(g.queue.last())
	}
	return nil, w, g.algorithm.patience(rank, g.maxWait)
}

func (g *Gate) release(s *Slot, how ending, now time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.algorithm.advance(now)
	if !s.paused {
		g.algorithm.finish(s, how, g.queue.length)
	}
	g.held--
	s.ctx, s.paused = nil, false
	if len(g.spare) < maxSpareSlots {
		g.spare = append(g.spare, s)
	}
	g.serveQueue()
}

func (g *Gate) pause(s *Slot, now time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !s.paused {
		s.paused = true
		g.algorithm.finish(s, detached, g.queue.length)
		g.advance(now)
	}
}

func (g *Gate) resume(s *Slot, now time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.paused {
		s.paused = false
		g.advance(now)
		g.algorithm.round.arrivals++
		g.algorithm.admit(s)
	}
}

// timeOut makes sure that w has its verdict.
func (g *Gate) timeOut(w *waiter, now time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.advance(now)
	if w.place != nil {
		g.refuse(w)
	}
}

// abandon takes w out of the queue, or reports false if it already has its verdict.
func (g *Gate) abandon(w *waiter) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if w.place == nil {
		return false
	}
	g.queue.remove(w)
	g.abandoned++
	g.algorithm.turnedAway()
	return true
}

// The methods below need g.mu held.

func (g *Gate) advance(now time.Duration) {
	g.algorithm.advance(now)
	g.serveQueue()
}

func (g *Gate) serveQueue() {
	for g.queue.length > 0 && g.hasRoom() {
		w := g.queue.first()
		g.queue.remove(w)
		w.verdict <- g.admit(w.ctx)
	}
}

func (g *Gate) hasRoom() bool {
	return (g.maxHeld == 0 || g.held < g.maxHeld) && g.algorithm.hasRoom()
}

func (g *Gate) admit(ctx context.Context) *Slot {
	var s *Slot
	if n := len(g.spare); n > 0 {
		s, g.spare = g.spare[n-1], g.spare[:n-1]
	} else {
		s = &Slot{gate: g}
	}
	s.ctx = ctx
	g.held++
	g.admitted++
	g.algorithm.admit(s)
	return s
}

func (g *Gate) refuse(w *waiter) {
	g.queue.remove(w)
	g.refused++
	g.algorithm.turnedAway()
	w.verdict <- nil
}
