package shed

import "time"

const (
	// A long wait pays only if the overload ends meanwhile, and then saves no more requests than are waiting.
	// Once lastingFactor times that many have entered the queue, a wait is cut to shortWait times the
	// group's recent latency.
	lastingFactor = 20
	shortWait     = 2

	// The queue is draining if pressure.drain is above drainLead.
	drainLead = 0.1
)

// A pressure is what waiting has led to, among the requests that wait for one limit. From that it
// decides how they wait:
//
//	at first                  oldest first, and for as long as MaxWait, since the trouble may be brief
//	the backend is full, or   newest first, unless the queue drains: some must fail, and the newest
//	requests are being lost   has the most of its client's patience left
//	and that has lasted       the same, but with short waits, so that a refusal comes quickly
type pressure struct {
	waiting  int
	entered  int           // how many have waited since the queue was last calm
	waitedAt time.Duration // the latest time at which a request is known to have waited
	lostAt   time.Duration // when one was last refused, abandoned or answered in vain; 0 if never
	drain    float64       // of late: from -1 if requests only entered the queue, to 1 if they were only served
}

// enter notes a request that is about to wait.
func (p *pressure) enter(now time.Duration) {
	if p.waiting == 0 && now-p.waitedAt > calmTime {
		*p = pressure{lostAt: p.lostAt}
	}
	p.entered++
	p.waitedAt = now
	p.drain += (-1 - p.drain) / (2 * minSamples)
}

// serve notes a waiter that is admitted, and refuse one that is not.
func (p *pressure) serve(now time.Duration) {
	p.waitedAt = now
	p.drain += (1 - p.drain) / (2 * minSamples)
}

func (p *pressure) refuse(now time.Duration) { p.waitedAt, p.lostAt = now, now }

// lose notes a request that was admitted in vain. Serving those does not count as draining, or serving the
// oldest, just before their clients give up, would seem to work.
func (p *pressure) lose(now time.Duration) {
	p.lostAt = now
	p.drain += (-1 - p.drain) / minSamples
}

// abandon notes a client that gave up after waiting so long.
func (p *pressure) abandon(waited, now time.Duration) {
	if p.waitedAt = now; waited > minPatience {
		p.lostAt = now
	}
}

// losing reports whether a request has been lost of late.
func (p *pressure) losing(now time.Duration) bool { return p.lostAt > 0 && now-p.lostAt < calmTime }

// lasting reports whether the overload has gone on for so long that waits should be short.
func (p *pressure) lasting(now time.Duration) bool {
	return p.losing(now) && p.entered > lastingFactor*p.waiting
}

// newestFirst reports whether to serve the newest waiter. Full says that the backend is known to be full.
// Its queue then hovers near balance for long, so it takes a clearer lead to count as draining.
func (p *pressure) newestFirst(full bool, now time.Duration) bool {
	return full && p.drain < 3*drainLead || p.losing(now) && p.drain < drainLead || p.lasting(now)
}
