// Package overloadsim simulates a service under overload, in virtual time, for the Shedder's tests
// and benchmarks.
//
// Requests arrive at random, however the service is doing. The backend is a first-in-first-out
// pool of workers with log-normal service times. A client gives up after a while, which cancels its
// request's context; unless the scenario says otherwise, the backend finishes the work anyway.
package overloadsim

import (
	"cmp"
	"time"
)

// A Scenario is a service and what happens to it.
type Scenario struct {
	Name     string
	Routes   []Route
	Phases   []Phase
	Patience time.Duration // of the clients; default 1s
	Aborts   bool          // a handler returns as soon as its client has gone

	// The goal, for the judged phase: the least goodput and the most p99. A p99 of 0 sets none.
	Goodput, P99 float64
	Judged       int // an index into Phases
}

// A Route is one kind of request.
type Route struct {
	Share    float64       // of all requests; the shares add up to 1
	Time     time.Duration // the mean service time
	Exact    bool          // every request takes just Time
	Outside  bool          // needs no worker, is never slowed, and is left out of the results
	HangUp   time.Duration // its clients give up this early, and are left out of the results
	Priority int           // -1, 0 or 1
}

// A Phase is a stretch of time in which the conditions stay the same.
type Phase struct {
	Length   time.Duration // default 1 minute
	Workers  int
	Rate     float64       // requests a second
	RampTo   float64       // if set, the rate at the end of the phase
	Slowdown float64       // multiplies the service times; default 1
	Burst    int           // so many more requests come at once,
	Every    time.Duration // this often
}

func (p Phase) length() time.Duration { return cmp.Or(p.Length, time.Minute) }
func (p Phase) slowdown() float64     { return cmp.Or(p.Slowdown, 1) }

func (r Route) scored() bool { return !r.Outside && r.HangUp == 0 }

// Capacity returns the requests a second that the backend can bear in a phase.
func (s Scenario) Capacity(phase int) float64 {
	var work float64
	for _, r := range s.Routes {
		if !r.Outside {
			work += r.Share * r.Time.Seconds()
		}
	}
	p := s.Phases[phase]
	return float64(p.Workers) / (work * p.slowdown())
}

// ceiling returns the most answers that a phase allows: its capacity, less what a ramp leaves idle.
func (s Scenario) ceiling(phase int) float64 {
	p, capacity := s.Phases[phase], s.Capacity(phase)
	if p.Rate < capacity && capacity < p.RampTo {
		idle := capacity - p.Rate
		capacity -= idle * idle / (p.RampTo - p.Rate) / 2
	}
	return capacity * p.length().Seconds()
}

// Disturbed reports whether the judged phase has healthy ones before and after it.
func (s Scenario) Disturbed() bool { return 0 < s.Judged && s.Judged < len(s.Phases)-1 }

// Reached reports whether the figures meet the goal.
func (s Scenario) Reached(goodput, p99 float64) bool {
	return goodput >= s.Goodput && (s.P99 == 0 || p99 <= s.P99)
}
