// Package overloadsim plays a service under overload, in virtual time, for the Shedder's tests and
// benchmarks. Requests go through a real router and real middleware; only the clients and what the
// handlers wait for are simulated.
//
// A run is a healthy stretch, a minute that is judged and in which something goes wrong, and a healthy
// stretch again. Requests arrive at random, however the service is doing. A client gives up after a
// while, which cancels its request's context.
package overloadsim

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/core"
)

// The stretches of a run.
const (
	defaultLead = 20 * time.Second
	Judged      = time.Minute
	Recovery    = 15 * time.Second

	// settling is the start of the judged minute that p99 leaves out, and the time that a service has to
	// recover after it.
	settling = 10 * time.Second
)

// A Scenario is a service and what happens to it.
type Scenario struct {
	Name   string
	Routes []Route
	Pools  []int // the size of each
	Rate   float64
	Users  int // if set, in place of Rate: so many clients, who each pause for about a second after an answer

	Waiting  Waiting
	Timeout  time.Duration // the handlers' own, which they answer with a 504
	Patience time.Duration // of the clients; the default is a second
	Retries  int           // of a 503, after about 100 ms, then twice as long each time

	Lead    time.Duration // before the judged minute; the default is 20 s
	Cold    bool          // there is no time before it at all
	Trouble Trouble
	Goal    Goal
}

// A Route is one kind of request.
type Route struct {
	Group    string        // routes of one group are scored together
	Share    float64       // of the traffic, relative to the other routes
	Pool     int           // counted from 1; 0 for a route that only takes time
	Time     time.Duration // the mean of a log-normal service time,
	Spread   float64       // whose sigma this is; the default is 0.5
	UpTo     time.Duration // if set, the service time is uniform from Time to this
	Queries  int           // the time is divided among so many turns in the pool; the default is 1
	Hits     float64       // this share is answered from a cache, without the pool
	Patience time.Duration // if set, in place of the scenario's
	Priority core.Priority

	Slowdown     float64       // multiplies the service time during the trouble,
	Early        time.Duration // which for this route begins so much sooner
	TroubleShare float64       // if set, in place of Share during the trouble
}

// Mean returns the mean service time of a request that hits no cache, in good health.
func (r *Route) Mean() time.Duration { return (r.Time + cmp.Or(r.UpTo, r.Time)) / 2 }

// Trouble is what happens in the judged minute, besides each route's Slowdown.
type Trouble struct {
	Lasts    time.Duration // the default is the whole minute
	Rate     float64       // if set, in place of the scenario's,
	Ramp     bool          // and reached only at the end
	PoolSize int           // if set, the first pool shrinks to this
	Flood    float64       // one client sends this share of the requests

	Every time.Duration // so often,
	Stall time.Duration // the pools freeze for so long,
	Burst int           // or so many more requests come at once
}

// Waiting is how a handler waits for a pool, and what it does when its context ends.
type Waiting int

// The ways to wait.
const (
	InOrder        Waiting = iota // first in, first out, as for a channel; the context is ignored
	InOrderAborted                // the same, but the context ends both the wait and the work
	SQL                           // as in database/sql: a random waiter is next, and the context ends a wait
	SQLNoContext                  // the same, for queries that are not given the request's context
)

func (s *Scenario) lead() time.Duration {
	if s.Cold {
		return 0
	}
	return cmp.Or(s.Lead, defaultLead)
}

// Length returns the time for which requests arrive.
func (s *Scenario) Length() time.Duration { return s.lead() + Judged + Recovery }

// troubled reports whether there is trouble at a time, for a route that meets it so much sooner.
func (s *Scenario) troubled(t, early time.Duration) bool {
	return s.lead()-early <= t && t < s.lead()+cmp.Or(s.Trouble.Lasts, Judged)
}

func (s *Scenario) rateAt(t time.Duration) float64 {
	switch {
	case s.Users > 0:
		return float64(s.Users)
	case s.Trouble.Rate == 0 || !s.troubled(t, 0):
		return s.Rate
	case s.Trouble.Ramp:
		return s.Rate + (s.Trouble.Rate-s.Rate)*float64(t-s.lead())/float64(Judged)
	}
	return s.Trouble.Rate
}

func (s *Scenario) shareAt(r *Route, t time.Duration) float64 {
	if s.troubled(t, 0) {
		return cmp.Or(r.TroubleShare, r.Share)
	}
	return r.Share
}

func (s *Scenario) slowdownAt(r *Route, t time.Duration) float64 {
	if s.troubled(t, r.Early) {
		return cmp.Or(r.Slowdown, 1)
	}
	return 1
}

func (s *Scenario) poolSizeAt(pool int, t time.Duration) int {
	if pool == 1 && s.Trouble.PoolSize > 0 && s.troubled(t, 0) {
		return s.Trouble.PoolSize
	}
	return s.Pools[pool-1]
}

// stallLeft returns how much longer the pools stay frozen.
func (s *Scenario) stallLeft(t time.Duration) time.Duration {
	if s.Trouble.Stall == 0 || !s.troubled(t, 0) {
		return 0
	}
	return max(s.Trouble.Stall-(t-s.lead())%cmp.Or(s.Trouble.Every, Judged), 0)
}

// RatesAt returns, for each route, the requests a second that arrive at a time, and those that the pools
// have room for if a full pool's routes are all cut alike.
func (s *Scenario) RatesAt(t time.Duration) (offered, possible []float64) {
	var shares float64
	for i := range s.Routes {
		shares += s.shareAt(&s.Routes[i], t)
	}
	demand := make([]float64, len(s.Pools)+1)
	for i := range s.Routes {
		r := &s.Routes[i]
		offered = append(offered, s.rateAt(t)*s.shareAt(r, t)/shares)
		demand[r.Pool] += offered[i] * (1 - r.Hits) * r.Mean().Seconds() * s.slowdownAt(r, t)
	}
	for i, r := range s.Routes {
		fits := 1.0
		if r.Pool > 0 {
			fits = min(float64(s.poolSizeAt(r.Pool, t))/demand[r.Pool], 1)
		}
		possible = append(possible, fits*offered[i])
	}
	return offered, possible
}
