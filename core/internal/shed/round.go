package shed

import (
	"math"
	"time"
)

const (
	minRound       = 50 * time.Millisecond // a shorter round would measure the scheduler's hiccups
	minRoundSize   = 12                    // answers, unless they are very rare:
	rareFactor     = 4                     // fewer in this many long rounds
	maxUncertainty = 0.06                  // a round ends when its standard error is below this share,
	longRound      = 2 * time.Second       // or after this long, and at least two latencies

	leastFill = 0.8 // a round has tested a limit if it had from this many times the limit in flight
	mostFill  = 1.5 // to this many

	hopelessUseful = 0.1  // with less than this share of clients served, the latency is far too high
	usefulShift    = 0.15 // a change in that share matters if it is this much beyond chance
)

// A round sums up the requests that end while the limit stays the same.
type round struct {
	start                          time.Duration
	arrivals, admitted, departures float64
	turnedAway                     bool
	ended, lost, onTime            float64
	crowd                          float64
	time, squares                  float64 // of the latencies, in seconds
}

func (r *round) add(s *Slot, o observation) {
	latency := o.latency.Seconds()
	r.ended++
	r.crowd += float64(s.crowd)
	r.time += latency
	r.squares += latency * latency
	if o.lost {
		r.lost++
	}
	if o.onTime {
		r.onTime++
	}
}

// substantial reports whether the round has the least that any decision needs, and is not yet long.
func (r *round) substantial(now time.Duration) bool {
	return r.ended >= minRoundSize && now-r.start >= minRound && now-r.start <= r.longEnough()
}

// conclusive reports whether more answers would add little, or are not worth waiting for.
func (r *round) conclusive(now time.Duration) bool {
	elapsed := now - r.start
	if r.ended < minRoundSize {
		return elapsed > rareFactor*r.longEnough()
	}
	precise := r.ended >= 3*minRoundSize && r.uncertainty() < maxUncertainty && elapsed.Seconds() >= r.time/r.ended/2
	allLost := r.lost == r.ended && r.ended >= 2*minRoundSize
	return elapsed >= minRound && (precise || allLost) || elapsed > r.longEnough()
}

// uncertainty is the relative standard error of the mean latency.
func (r *round) uncertainty() float64 { return math.Sqrt(max(r.squares/(r.time*r.time)-1/r.ended, 0)) }

func (r *round) longEnough() time.Duration { return max(longRound, seconds(2*r.time/r.ended)) }

// A reading is what a round found. The zero reading is hopeless, and nothing is within it.
type reading struct {
	answers float64
	crowd   float64 // the mean number in flight
	latency float64 // the mean, in seconds
	useful  float64 // the share of answers that still had a client
	onTime  float64 // and the share that were not late
	demand  float64 // arrivals for each request admitted
	doubt   float64 // the standard error of useful at its worst, or relative to latency if that is more

	turnedAway bool // somebody got no slot
	draining   bool // fewer requests came than left, by more than chance
}

// reading needs at least one answer.
func (r *round) reading() reading {
	return reading{
		answers: r.ended,
		crowd:   r.crowd / r.ended,
		latency: max(r.time/r.ended, minLatency.Seconds()),
		useful:  1 - r.lost/r.ended,
		onTime:  r.onTime / r.ended,
		demand:  r.arrivals / max(r.admitted, 1),
		doubt:   max(0.5/math.Sqrt(r.ended), r.uncertainty()),

		turnedAway: r.turnedAway,
		draining:   r.departures-r.arrivals > 2*math.Sqrt(r.departures),
	}
}

// throughput is the answers a second, by Little's law.
func (r reading) throughput() float64 { return r.crowd / r.latency }

func (r reading) hopeless() bool { return r.useful < hopelessUseful }

func (r reading) tested(limit int) bool {
	return r.crowd >= leastFill*float64(limit) && r.crowd <= mostFill*float64(limit)
}

func (r reading) lostMoreThan(other reading) bool {
	return other.useful-r.useful > usefulShift+r.doubt+other.doubt
}

// within reports whether r is less than so many times as slow as other, and lost no more clients.
func (r reading) within(factor float64, other reading) bool {
	return r.latency < factor*other.latency && !r.lostMoreThan(other)
}

// blend returns a reading halfway between r and a newer one.
func (r reading) blend(newer reading) reading {
	newer.crowd = (r.crowd + newer.crowd) / 2
	newer.latency = (r.latency + newer.latency) / 2
	newer.useful = (r.useful + newer.useful) / 2
	return newer
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
