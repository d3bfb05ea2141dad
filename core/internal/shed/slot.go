package shed

import (
	"context"
	"time"
)

// A Slot is one admitted request's place among those in flight. Its holder calls Release or Detach,
// once and last, and then drops the pointer, because slots are recycled.
type Slot struct {
	gate   *Gate
	ctx    context.Context
	route  *route
	client *client // nil unless the request came through the queue

	start  time.Duration
	waited time.Duration // in the queue
	link   link[Slot]    // in its route's flight
	timed  bool          // it is in that list: so it counts against its group's limit
	judged bool          // it has been found late

	failed, declined bool

	paused    bool
	pausedAt  time.Duration
	pausedFor time.Duration // over all the pauses that have ended
}

// Fail notes that the work did not succeed.
func (s *Slot) Fail() { s.failed = true }

// Decline notes that the request was turned down as invalid.
func (s *Slot) Decline() { s.declined = true }

// Release frees the slot of a request that has ended, and learns from how it went.
func (s *Slot) Release() {
	g, clientGone := s.gate, s.ctx.Err() != nil
	g.lock()
	if r := s.route; s.timed && !s.paused {
		if a, telling := r.end(s, clientGone, g.now); telling && r.group != nil {
			g.groups.record(r, a, g.now)
		}
	}
	g.free(s)
	g.mu.Unlock()
}

// Detach frees the slot of a request that goes on, such as a stream. Nothing is learned from it.
func (s *Slot) Detach() {
	g := s.gate
	g.lock()
	defer g.mu.Unlock()
	g.free(s)
}

// Pause forgets the slot's time so far. Under a limit the slot keeps its place until its pauses add up
// to the group's pauseGrace. If each brief pause let another request in, they would all resume together.
func (s *Slot) Pause() {
	g := s.gate
	g.lock()
	defer g.mu.Unlock()
	if s.paused {
		return
	}
	s.paused, s.pausedAt = true, g.now
	if group := s.route.group; group == nil || s.pausedFor > group.pauseGrace() {
		s.route.untime(s, g.now)
		g.serveQueue()
	}
}

// Resume undoes Pause. It never waits: the request has been admitted already.
func (s *Slot) Resume() {
	g := s.gate
	g.lock()
	defer g.mu.Unlock()
	if s.paused {
		s.paused, s.pausedFor = false, s.pausedFor+g.now-s.pausedAt
		s.route.untime(s, g.now)
		s.route.begin(s, g.now)
	}
}

// free takes a slot back, and passes it on if somebody waits.
func (g *Gate) free(s *Slot) {
	s.route.untime(s, g.now)
	g.held--
	s.route.held--
	if s.client != nil {
		s.client.inFlight--
		g.queue.forgetIfIdle(s.client)
	}
	s.ctx, s.route, s.client, s.waited, s.paused, s.pausedFor = nil, nil, nil, 0, false, 0
	s.failed, s.declined = false, false
	if len(g.spare) < maxSpareSlots {
		g.spare = append(g.spare, s)
	}
	if g.queue.len > 0 {
		g.serveQueue()
	}
}
