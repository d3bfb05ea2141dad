package overloadsim

import (
	"math"
	"time"
)

// A Result is what came of one run.
type Result struct {
	Phases    []Outcome
	PerSecond []int // answers in time, by the second in which they were given
}

// An Outcome is what came of the requests that arrived in one phase.
type Outcome struct {
	Goodput float64 // answers in time, as a share of the offered load or the capacity, whichever is less
	P99     float64 // of the admitted requests' latency, waiting included, over that of an idle backend
	Refused float64 // as a share of the offered load
	// Served is the share of the requests answered in time, by priority: low, normal, high.
	Served [3]float64
}

// A score counts the fates of a run's requests.
type score struct {
	scenario  Scenario
	phases    []tally
	perSecond []int
}

type tally struct {
	offered, good [3]float64 // by priority
	refused       float64
	latency, idle histogram
}

func newScore(s Scenario) *score {
	var length time.Duration
	for _, p := range s.Phases {
		length += p.length()
	}
	return &score{s, make([]tally, len(s.Phases)), make([]int, length/time.Second)}
}

// record counts a request that was refused, or else ended at the given time.
func (sc *score) record(r request, admitted bool, end time.Duration) {
	if !r.route.scored() {
		return
	}
	t := &sc.phases[r.phase]
	t.offered[r.route.Priority+1]++
	t.idle.add(time.Duration(float64(r.work) * sc.scenario.Phases[r.phase].slowdown()))
	if !admitted {
		t.refused++
		return
	}
	t.latency.add(end - r.arrives)
	if end < r.gone {
		t.good[r.route.Priority+1]++
		if second := int(end / time.Second); second < len(sc.perSecond) {
			sc.perSecond[second]++
		}
	}
}

func (sc *score) result() Result {
	var scored float64
	for _, r := range sc.scenario.Routes {
		if r.scored() {
			scored += r.Share
		}
	}
	result := Result{PerSecond: sc.perSecond}
	for i := range sc.phases {
		t := &sc.phases[i]
		var o Outcome
		var offered, good float64
		for p := range t.offered {
			offered += t.offered[p]
			good += t.good[p]
			o.Served[p] = t.good[p] / max(t.offered[p], 1)
		}
		o.Goodput = good / min(offered, scored*sc.scenario.ceiling(i))
		o.P99 = t.latency.p99() / t.idle.p99()
		o.Refused = t.refused / offered
		result.Phases = append(result.Phases, o)
	}
	return result
}

// bucketsPerE makes a histogram's buckets half a percent wide.
const bucketsPerE = 200

// A histogram counts durations, up to a day, in logarithmic buckets.
type histogram struct {
	buckets [33 * bucketsPerE]int
	count   int
}

func (h *histogram) add(d time.Duration) {
	h.buckets[int(math.Log(float64(min(max(d, 1), 24*time.Hour)))*bucketsPerE)]++
	h.count++
}

func (h *histogram) p99() float64 {
	i := len(h.buckets) - 1
	for above := h.buckets[i]; i > 0 && above <= h.count/100; above += h.buckets[i] {
		i--
	}
	return math.Exp(float64(i) / bucketsPerE)
}
