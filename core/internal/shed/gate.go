// Package shed is the overload protection behind core.Shedder.
//
// Each route knows how long its requests normally take, and meets no limit while they do (route.go).
// Routes whose requests mostly run late probably wait for the same thing, so they form a group and
// share one limit on the requests in flight (groups.go, group.go). The group finds that limit by experiment
// (search.go), one round of measurement at a time (round.go). Requests over the limit wait in one
// queue (queue.go, wait.go). Who goes next (order.go) and how long a wait may be depend on what waiting
// has led to so far (pressure.go).
//
//	arrival -- its route is healthy, or its group has room --> in flight --> end
//	   |                                                          ^
//	   +--> queue -- a slot is free, and it is next --------------+
//	          +--> refused, or abandoned by its caller
//
// An answer is a request that has ended. It is lost if, after a while, its work failed or its client had
// gone. A crowd is a number of requests in flight. Every point in time is a Duration since Gate.epoch.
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
	ceiling  int // the most slots held at once; 0 for no ceiling
	maxQueue int
	maxWait  time.Duration
	epoch    time.Time

	mu     sync.Mutex
	now    time.Duration // since epoch, as of the latest lock
	routes routeTable
	groups groups
	queue  queue
	held   int     // slots not yet given back
	spare  []*Slot // for reuse

	admitted, refused, abandoned uint64
}

// New returns a Gate with nothing in flight. The numbers are those of core.ShedderConfig, already checked.
func New(ceiling, maxQueue int, maxWait time.Duration) *Gate {
	return &Gate{ceiling: ceiling, maxQueue: maxQueue, maxWait: maxWait, epoch: time.Now(), queue: newQueue()}
}

// lock locks the gate and brings its clock up to date.
func (g *Gate) lock() {
	now := time.Since(g.epoch)
	g.mu.Lock()
	g.now = max(g.now, now) // callers reach the lock out of order
}

// Acquire returns a slot, ErrOverloaded, or the context's error. Rank is the priority, from 0 for the
// lowest to Ranks-1.
func (g *Gate) Acquire(ctx context.Context, route, key string, rank int) (*Slot, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	g.lock()
	r := g.routes.find(route, g.now)
	r.arrive(g.now)
	g.review(r)
	if g.queue.len > 0 {
		g.serveQueue()
	}
	if g.belowCeiling() && r.hasRoom() {
		s := g.admit(ctx, r)
		g.mu.Unlock()
		return s, nil
	}
	w := g.enqueue(ctx, r, key, rank)
	g.mu.Unlock()
	return g.await(w)
}

// The methods below need g.mu held.

// review brings a route up to the present, and moves it into or out of a group if its health has changed.
func (g *Gate) review(r *route) {
	r.judgeInFlight(g.now)
	r.forgetIfQuiet(g.now)
	if r.group != nil {
		g.groups.review(r, g.now)
	} else if r.late > sickShare {
		g.groups.join(r, g.now)
	}
}

func (g *Gate) belowCeiling() bool { return g.ceiling == 0 || g.held < g.ceiling }

func (g *Gate) admit(ctx context.Context, r *route) *Slot {
	var s *Slot
	if n := len(g.spare); n > 0 {
		s, g.spare = g.spare[n-1], g.spare[:n-1]
	} else {
		s = &Slot{gate: g}
	}
	s.ctx, s.route = ctx, r
	g.held++
	g.admitted++
	r.held++
	r.begin(s, g.now)
	return s
}
