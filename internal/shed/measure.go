package shed

import (
	"math"
	"time"
)

// A sample times sampleSize requests. They are chosen as they start and not as they end, or the
// quick ones would be over-represented whenever the load is growing.
type sample struct {
	generation      uint64 // tells this sample's slots from those of earlier ones
	taken, finished int
	spent           time.Duration // the sum of the end times less the sum of the start times
}

func (m *sample) offer(s *Slot) {
	s.sample = 0
	if m.taken < sampleSize {
		s.sample = m.generation + 1
		m.taken++
		m.spent -= s.start
	}
}

func (m *sample) holds(s *Slot) bool { return s.sample == m.generation+1 }

// drop takes s out, to be replaced by a later request.
func (m *sample) drop(s *Slot) {
	if m.holds(s) {
		m.taken--
		m.spent += s.start
		s.sample = 0
	}
}

// finish notes the end of s. Once enough have ended it returns the mean latency, counting the rest
// as if they ended now, and starts afresh.
func (m *sample) finish(s *Slot, now time.Duration) (mean time.Duration, done bool) {
	if !m.holds(s) {
		return 0, false
	}
	m.finished++
	m.spent += now
	if m.taken < sampleSize || m.finished < sampleQuorum {
		return 0, false
	}
	mean = (m.spent + time.Duration(m.taken-m.finished)*now) / sampleSize
	*m = sample{generation: m.generation + 1}
	return mean, true
}

// A round sums up the requests that end while the limit stays the same.
type round struct {
	start         time.Duration
	arrivals      int
	turnedAway    bool
	ended, lost   float64
	crowd         float64
	time, squares float64 // of the latencies, in seconds
}

func (r *round) add(s *Slot, latency time.Duration, lost bool) {
	seconds := latency.Seconds()
	r.ended++
	r.crowd += float64(s.crowd)
	r.time += seconds
	r.squares += seconds * seconds
	if lost {
		r.lost++
	}
}

// uncertainty is the relative standard error of the round's cost.
func (r *round) uncertainty() float64 {
	variance := r.squares/(r.time*r.time) - 1/r.ended
	if good := r.ended - r.lost; good > 0 {
		variance += r.lost / (good * r.ended)
	}
	return math.Sqrt(max(variance, 0))
}

// A reading is what a round found. Times are in seconds and rates per second.
type reading struct {
	crowd       float64 // the mean number in flight
	latency     float64
	useful      float64 // the share of answers that still had a client
	demand      float64 // the rate of arrivals
	uncertainty float64
}

func (r *round) reading(now time.Duration) reading {
	return reading{
		crowd:       r.crowd / r.ended,
		latency:     max(r.time/r.ended, minLatency.Seconds()),
		useful:      max(1-r.lost/r.ended, minUseful),
		uncertainty: r.uncertainty(),
		demand:      float64(r.arrivals) / (now - r.start).Seconds(),
	}
}

// goodput is the rate of useful answers, by Little's law.
func (r reading) goodput() float64 { return r.useful * r.crowd / r.latency }

// cost is the time in flight spent for each useful answer: the latency, if no client gives up.
func (r reading) cost() float64 { return r.latency / max(r.useful, minUseful) }

// blend returns a reading halfway between r and a newer one.
func (r reading) blend(newer reading) reading {
	newer.crowd = (r.crowd + newer.crowd) / 2
	newer.latency = (r.latency + newer.latency) / 2
	newer.useful = (r.useful + newer.useful) / 2
	return newer
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
