package shed

import (
	"context"
	"time"
)

// A Slot is one admitted request's place among those in flight. Its holder calls Release or
// Detach, once and last, and then drops the pointer, because slots are recycled.
type Slot struct {
	gate *Gate
	ctx  context.Context

	stamp
	sample uint64 // see sample.completed
	leftAt uint64 // the newest slot's number when this one became a straggler

	older, newer *Slot
	paused       bool
	listed       bool
	onTimeAfter  int // requests admitted between this slot and the newer one that finished on time
}

// Pause stops the slot from counting against the limit, and forgets its time so far.
func (s *Slot) Pause() { s.gate.pause(s, s.gate.now()) }

// Resume undoes Pause. It never waits: the request has been admitted already.
func (s *Slot) Resume() { s.gate.resume(s, s.gate.now()) }

// A stamp records an admission.
type stamp struct {
	number uint64        // in order of admission, from 1
	start  time.Duration // on the gate's clock
	crowd  int           // requests in flight, this one included
}

// Release frees the slot of a request that has finished.
func (s *Slot) Release() {
	how := answered
	if s.ctx.Err() != nil {
		how = hungUp
	}
	s.gate.release(s, how, s.gate.now())
}

// Detach frees the slot of a request that goes on, such as a stream. Its time is not measured.
func (s *Slot) Detach() { s.gate.release(s, detached, s.gate.now()) }

// An ending says how a request left its slot.
type ending int

const (
	answered ending = iota
	hungUp          // its client had gone
	detached
)

// A flight lists the slots that count against the limit, in order of admission.
type flight struct {
	oldest, newest *Slot
	count          int
	admitted       uint64 // the newest slot's number

	mark     uint64 // slots up to this number are veterans
	veterans int

	unjudged *Slot // the oldest slot not yet found late
}

func (f *flight) add(s *Slot, now time.Duration) {
	f.admitted++
	f.count++
	s.stamp = stamp{f.admitted, now, f.count}
	s.older, s.newer, s.listed, s.onTimeAfter = f.newest, nil, true, 0
	if f.newest == nil {
		f.oldest = s
	} else {
		f.newest.newer = s
	}
	f.newest = s
	if f.unjudged == nil {
		f.unjudged = s
	}
}

// remove unlists s. Verdicts must come in order of admission, or a burst would look like a run of
// requests on time followed by a run of late ones. So the news that s was on time waits with the
// older slot until that is judged; remove returns how many such verdicts no longer have to wait.
func (f *flight) remove(s *Slot, onTime bool) (verdicts int) {
	verdicts = s.onTimeAfter
	if onTime {
		verdicts++
	}
	if f.unjudged == s {
		f.unjudged = s.newer
	} else if f.unjudged != nil && f.unjudged.number < s.number {
		s.older.onTimeAfter += verdicts
		verdicts = 0
	}
	if s.older == nil {
		f.oldest = s.newer
	} else {
		s.older.newer = s.newer
	}
	if s.newer == nil {
		f.newest = s.older
	} else {
		s.newer.older = s.older
	}
	s.listed = false
	f.count--
	if s.number <= f.mark {
		f.veterans--
	}
	return verdicts
}

// nextLate moves past the oldest unjudged slot, and returns it with the number of requests on time
// that followed it.
func (f *flight) nextLate() (late *Slot, onTimeAfter int) {
	late = f.unjudged
	f.unjudged = late.newer
	onTimeAfter, late.onTimeAfter = late.onTimeAfter, 0
	return late, onTimeAfter
}

// markVeterans makes veterans of all the slots now listed.
func (f *flight) markVeterans() { f.mark, f.veterans = f.admitted, f.count }
