package overloadsim

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"
)

// sigma is the spread of the log-normal service times.
const sigma = 0.5

// A request is one arrival. Times are counted from the start of the run.
type request struct {
	route         *Route
	phase         int
	arrives, gone time.Duration // gone is when its client gives up
	work          time.Duration // its service time, before any slowdown
}

// arrivals yields the scenario's requests in order. The same seed gives the same requests.
func (s Scenario) arrivals(seed uint64, yield func(request)) {
	random := rand.New(rand.NewPCG(seed, 0))
	emit := func(phase int, at time.Duration) {
		route := s.pickRoute(random.Float64())
		work := route.Time
		if !route.Exact {
			work = time.Duration(float64(work) * math.Exp(sigma*random.NormFloat64()-sigma*sigma/2))
		}
		yield(request{route, phase, at, at + cmp.Or(route.HangUp, s.Patience, time.Second), work})
	}
	var start time.Duration
	for i, p := range s.Phases {
		nextBurst := time.Duration(0)
		for t := time.Duration(0); t < p.length(); {
			rate := p.Rate + (cmp.Or(p.RampTo, p.Rate)-p.Rate)*float64(t)/float64(p.length())
			t += time.Duration(min(random.ExpFloat64()/rate, p.length().Seconds()) * float64(time.Second))
			for ; p.Burst > 0 && nextBurst <= t && nextBurst < p.length(); nextBurst += p.Every {
				for n := range time.Duration(p.Burst) {
					emit(i, start+nextBurst+n) // a nanosecond apart, to keep their order
				}
			}
			if t < p.length() {
				emit(i, start+t)
			}
		}
		start += p.length()
	}
}

func (s Scenario) pickRoute(dice float64) *Route {
	last := len(s.Routes) - 1
	for i := range last {
		if dice -= s.Routes[i].Share; dice < 0 {
			return &s.Routes[i]
		}
	}
	return &s.Routes[last]
}

func (s Scenario) phaseAt(t time.Duration) Phase {
	for _, p := range s.Phases {
		if t -= p.length(); t < 0 {
			return p
		}
	}
	return s.Phases[len(s.Phases)-1]
}

// A backend is the pool of workers. First in, first out, so a request's end is known when it enters.
type backend struct {
	scenario Scenario
	free     timeline[struct{}] // when each worker is next free
}

// serve takes in r and returns when its handler ends.
func (b *backend) serve(r request, now time.Duration) time.Duration {
	if r.route.Outside {
		return now + r.work
	}
	for workers := b.scenario.phaseAt(now).Workers; len(b.free) != workers; {
		if len(b.free) < workers {
			b.free.push(now, struct{}{})
		} else {
			b.free.pop()
		}
	}
	start := max(now, b.free.pop().at)
	end := start + time.Duration(float64(r.work)*b.scenario.phaseAt(start).slowdown())
	if b.scenario.Aborts {
		end = max(now, min(end, r.gone))
	}
	b.free.push(max(start, end), struct{}{})
	return end
}
