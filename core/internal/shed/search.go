package shed

import (
	"cmp"
	"math"
)

// A crowd is the mean number of requests in flight, and the cost is the time in flight per unit of work.
//
// A backend has a knee: the number of requests that it can work on at once. Below the knee, a larger
// crowd gets more done at the same latency. Above it, the extra requests only queue. The limit belongs
// a little above the knee, which by Little's law is the best throughput times the cost without a queue.
//
// Late requests do not say where the knee is: a dependency may be full, or just slower with room to
// spare. So the search moves the limit, and looks at what each round of answers shows.
//
//	           latency rises, or clients are lost          throughput falls
//	growing  ------------------------------------>  probing  ------------>  holding
//	   ^     <------------------------------------           <------------     |
//	   |            there was no queue after all       throughput has fallen,  |
//	   |                                               or clients are lost     |
//	   +--------------------------  throughput has risen  ---------------------+
type phase int

const (
	growing phase = iota // raising the limit, to find the best throughput
	probing              // lowering it, to find the cost without a queue
	holding              // keeping it a little above the knee
)

const (
	headroom = 1.5 // the limit over the knee: enough to keep the backend busy although the knee is a guess
	leap     = 6   // the most that the limit grows at once, when there is clearly no queue
	band     = 1.3 // crowds or throughputs within this factor count as the same

	clearlyNoQueue = 0.25 // a result.queueingBeyond below this shows no queue, and from twice this, a queue
	heldShare      = 0.82 // a probe that keeps this share of the best throughput is still above the knee

	someLost  = 0.1  // with this share of clients lost, the next experiment is a lower limit
	lossNoise = 0.02 // while holding, the margin shrinks if the share lost is this much above that of base
)

// A search finds a group's limit. The zero search, given a first limit, is ready.
type search struct {
	phase  phase
	limit  float64
	proven bool // a queue, or harm, has been found

	base result  // the latest round that seemed to have no queue
	best float64 // the best throughput so far

	margin float64 // the limit over the knee, while holding; 0 before the first time
	held   float64 // the recent throughput, while holding
}

func (s *search) knee() float64 { return s.best * s.base.cost() }

// measured reports whether any round has tested a limit.
func (s *search) measured() bool { return s.base.crowd > 0 }

// step moves the limit after a round of a group with so many routes.
func (s *search) step(r result, routes int) {
	// Where handlers give up with their clients, the crowd stops growing by itself and nobody has to wait.
	// The losses are then the only sign that the limit is too high.
	harmful := s.measured() && r.crowd > s.base.crowd && r.lostMoreThan(s.base)
	if harmful {
		r.demand = max(r.demand, band)
	}
	switch {
	case r.crowd < heldShare*r.limit && !harmful: // a limit that was not reached has not been tested
	case s.phase == growing:
		s.afterGrowing(r)
	case s.phase == probing:
		s.afterProbing(r)
	default:
		s.afterHolding(r, routes)
	}
}

// afterGrowing goes on up while that adds no queue. An experiment upwards holds nobody back, so it comes
// first, unless clients are being lost already.
func (s *search) afterGrowing(r result) {
	first := !s.measured()
	if first {
		s.base, s.best = r, r.throughput
	}
	switch queueing := r.queueingBeyond(s.base); {
	case first && r.lost > someLost && r.demand > band:
		s.probe(r.crowd / 2)
	case r.crowd < band*s.base.crowd: // too close to the base to compare
		s.limit = max(s.limit, headroom*s.base.crowd)
	case queueing < clearlyNoQueue:
		s.leapFrom(r, r.demand)
	case queueing < 2*clearlyNoQueue:
		s.best, s.limit = r.throughput, headroom*s.limit
	case r.demand > 1: // otherwise the backlog is draining by itself, and a probe would only slow that
		if s.proven = true; !r.lostMoreThan(s.base) { // handlers that give up waste the backend's time
			s.noteThroughput(r)
		}
		s.probe(min(s.knee(), r.crowd) / 2)
	}
}

// leapFrom raises the limit, from a round that had no queue, towards what the arrivals need.
func (s *search) leapFrom(r result, demand float64) {
	s.phase, s.base, s.best = growing, r, r.throughput
	most := float64(leap)
	if someLost < r.lost && r.lost < 0.5 { // most clients are served, but with no time to spare for a queue
		most = 2
	}
	s.limit = max(s.limit, r.crowd*min(headroom*max(demand, 1), most))
}

// afterProbing goes on down while the throughput holds, or that wins clients back. Below that, there is no queue.
func (s *search) afterProbing(r result) {
	stillQueued := r.throughput >= heldShare*s.best || r.lost > someLost && s.base.lostMoreThan(r)
	switch {
	case stillQueued && r.limit > 1 && r.demand > 1:
		s.noteThroughput(r)
		s.base, s.proven = r, true
		s.probe(r.crowd / 2)
	case !s.proven && s.base.queueingBeyond(r) < clearlyNoQueue:
		s.leapFrom(s.base, r.demand*r.crowd/s.base.crowd)
	default:
		// Twice this crowd met a queue, so the knee is below that, however slow a stall made this round.
		s.phase, s.proven, s.base, s.best = holding, true, r, min(max(s.best, r.throughput), 2*r.throughput)
		s.held = s.best
		s.hold(cmp.Or(s.margin, headroom))
	}
}

// afterHolding starts a new experiment when the throughput has changed. Meanwhile it trims the margin if
// that costs clients, as it does when they have little time to spare.
func (s *search) afterHolding(r result, routes int) {
	s.held = (s.held + r.throughput) / 2
	chance := 4 * r.noise * math.Sqrt(s.base.lost*(1-s.base.lost)) // two standard errors
	costly := r.lost > s.base.lost+lossNoise+chance
	switch {
	case s.held > band*s.best:
		s.phase, s.base, s.best, s.limit = growing, r, r.throughput, headroom*s.limit
	case costly && s.margin > 1:
		s.hold(max(s.margin/math.Sqrt(band), 1))
	case r.demand > 1 && (s.held < s.best/band || r.lost > s.base.lost+someLost+chance):
		s.base, s.best = r, r.throughput
		s.probe(r.crowd / 2)
	case !costly:
		// Several routes may use several pools, and it takes more slots to keep all of those busy.
		widest := headroom + min(float64(routes-1)/s.knee(), 1)
		s.hold(min(s.margin*(1+lossNoise), widest))
	}
}

// noteThroughput takes in a round that kept the backend full. A figure above the best is believed at
// once, and one below it only by half.
func (s *search) noteThroughput(r result) { s.best = max(r.throughput, (s.best+r.throughput)/2) }

func (s *search) hold(margin float64) { s.margin, s.limit = margin, max(margin*s.knee(), 2) }

func (s *search) probe(limit float64) {
	s.phase, s.limit = probing, max(math.Round(limit), 1)
}
