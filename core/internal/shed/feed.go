package shed

import "time"

// These methods feed the algorithm: they turn time passing and requests ending into its events.

// advance moves the clock, and with it everything that depends on a request's age.
func (a *algorithm) advance(now time.Duration) {
	a.now = max(a.now, now)
	for a.normal > 0 && a.flight.unjudged != nil && a.now-a.flight.unjudged.start > a.lateAfter() {
		late, onTime := a.flight.nextLate()
		a.judgeLate(late)
		a.judgeOnTime(onTime)
	}
	a.dropStragglers()
	if a.phase != watching && a.flight.count == 0 && a.isCalm() {
		a.lift()
	}
}

// finish learns what it can from the end of a request. Queued requests are waiting for a slot.
func (a *algorithm) finish(s *Slot, how ending, queued int) {
	o := a.observe(s, how)
	o.onTime = a.normal == 0 || o.latency <= a.lateAfter()
	if s.listed && o.timed && o.onTime && a.normal > 0 {
		a.lastOnTime = max(a.lastOnTime, s.number)
	}
	if s.listed {
		a.judgeOnTime(a.flight.remove(s, o.timed && o.onTime))
	}
	if mean, done := a.sample.finish(s, o.timed, a.now); done {
		a.learnNormal(mean)
	}
	if a.phase == alarmed && o.timed && s.crowd > a.limit && s.number > a.flight.mark {
		a.judgeScout(o.onTime)
	}
	if a.phase == watching || !o.telling {
		return
	}
	if a.judgePace(o.lost); a.measure(s, o) {
		a.afterRound(a.endRound(), queued)
	}
}

// measure adds a finished request to the round, and reports whether the round is over.
func (a *algorithm) measure(s *Slot, o observation) bool {
	if !a.record(s, o, a.limit) {
		return false
	}
	// After an alarm every moment adds to the backlog, so a rough reading will do.
	if a.phase == alarmed && a.round.substantial(a.now) {
		heard := a.round.ended / float64(a.limit)
		return heard >= goodNews || heard >= badNews && !a.rampShowsNoQueue(a.round.reading())
	}
	return a.round.conclusive(a.now)
}
