package redisstore

import "time"

// This file says how many batches a lane keeps in flight. Far from Redis, a request should not wait for
// the batch before it, so batches leave at short intervals, each on a connection of its own. When the
// round trip is long because Redis or this process is busy, more and smaller batches would only add to
// the work, so the interval grows until it is a whole round trip.

const (
	// smoothing is the number of round trips that an average is mostly made of.
	smoothing = 8
	// farAway is the least round trip that is mostly distance. A shorter one is the CPU time of the call.
	farAway = 250 * time.Microsecond
	// coldAfter is how long a lane may be idle and still count on its connections being open.
	coldAfter = time.Minute
)

// pace is what a lane knows of its round trips. The lane's lock guards it.
type pace struct {
	minFlights, maxFlights int // so many batches may be in flight however busy Redis is, and at most
	extraFlights, opening  int // connections beyond minFlights that are open, and that are being opened

	unloaded, recent   time.Duration // the round trip when nothing queues, and lately
	lastSent, lastSign time.Duration // lastSign is the last reply, or the end of an idle time
	largeBatch         int           // the size of the largest recent batch, which fades
	nudging            bool          // a timer will call lane.nudge
}

func (p *pace) sent(now time.Duration, size, inFlight int) {
	p.largeBatch = max(size, p.largeBatch-p.largeBatch/(4*smoothing)-1)
	if p.lastSent = now; inFlight == 0 {
		if now-p.lastSign > coldAfter {
			p.extraFlights = 0
		}
		p.lastSign = now
	}
}

// landed records a round trip. Only that of a batch that was alone can raise the unloaded time;
// otherwise a lasting overload would come to look like distance.
func (p *pace) landed(now, roundTrip time.Duration, alone bool) {
	p.lastSign = now
	switch {
	case p.unloaded == 0 || roundTrip < p.unloaded/2:
		p.unloaded, p.recent = roundTrip, roundTrip
	case roundTrip < p.unloaded:
		p.unloaded = roundTrip
	case alone:
		p.unloaded += (roundTrip - p.unloaded) / smoothing
	}
	p.recent += (roundTrip - p.recent) / smoothing
}

// interval returns the least time between two batches, with so many in flight.
func (p *pace) interval(now time.Duration, inFlight int) time.Duration {
	roundTrip := max(p.recent, now-p.lastSign, 1)
	queued := max(roundTrip-2*p.unloaded, 0) // up to twice the quickest trip is only jitter
	interval := time.Duration(float64(queued) * float64(queued) / float64(roundTrip))
	if 3*inFlight >= 2*p.maxFlights { // spread the rest out, or they would all leave and return together
		interval = max(interval, roundTrip/time.Duration(p.maxFlights))
	}
	return interval
}

// mayAddFlight reports whether a batch may leave while others are in flight. If not, it arranges for the
// question to be asked again. It needs ln.mu.
func (ln *lane) mayAddFlight(now time.Duration) bool {
	p, inFlight := &ln.pace, len(ln.inFlight)
	// A second batch keeps Redis and this process both at work. It is not worth a call if it is unusually
	// small, or is for a hot key, whose requests cost next to nothing in a batch that has the key anyway.
	if inFlight < p.minFlights && 2*(len(ln.pending)-ln.blocked) >= p.largeBatch && ln.keys[ln.pending[len(ln.pending)-1].hash].claims == 0 {
		return true
	}
	if inFlight >= max(p.minFlights, p.maxFlights) || p.unloaded < farAway {
		return false
	}
	if early := p.lastSent + p.interval(now, inFlight) - now; early > 0 {
		if !p.nudging {
			p.nudging = true
			time.AfterFunc(early, ln.endInterval)
		}
		return false
	}
	if inFlight < p.minFlights+p.extraFlights {
		return true
	}
	if p.minFlights+p.extraFlights+p.opening < p.maxFlights {
		p.opening, p.lastSent = p.opening+1, now
		go ln.openConnection()
	}
	return false
}

func (ln *lane) endInterval() {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	ln.pace.nudging = false
	ln.summon(ln.store.now())
}

// openConnection makes a call while all of the lane's connections are busy, so that go-redis opens
// another. That takes several round trips, which no request should have to wait for.
func (ln *lane) openConnection() {
	b := new(batch).load([]*run{loneRun(&idleOp, ln.partitions[0], probeKey)}, false)
	_, err := ln.store.exchange(ln.store.stopped, b)
	ln.mu.Lock()
	defer ln.mu.Unlock()
	if ln.pace.opening--; err == nil {
		ln.pace.extraFlights++
		ln.summon(ln.store.now())
	}
}
