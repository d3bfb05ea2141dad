package shed

import (
	"math"
	"time"
)

const (
	// A round ends after roundAnswers answers, or more if their latencies vary widely. Where answers are
	// rare, it ends after longRound.
	roundAnswers = 36
	longRound    = 2 * time.Second
)

// A round measures a group's requests while its limit stays the same.
//
// Routes differ in how much work a request is, and their mix changes with the limit. So each answer is
// weighed by its route's normal latency: a full pool then does the same work a second, whatever the mix.
type round struct {
	skip           int     // answers to let pass first, since they began under another limit
	limit          float64 // at its start
	leftovers      bool    // some answers began under another limit, and so met another queue
	start, updated time.Duration
	busy           float64 // seconds in flight, summed over requests

	ended, lost             float64 // counts of answers: all, and those that were of no use
	arrived                 float64 // the sum of the arrivals' normal latencies, in seconds
	time, squares           float64 // sums over the answers' latencies, in seconds
	work, workSquares, done float64 // sums over their normal latencies: of all, and of those not cut short
}

func (r *round) advance(inFlight int, now time.Duration) {
	r.busy += float64(inFlight) * (now - r.updated).Seconds()
	r.updated = now
}

// add counts an answer, and reports whether the round is complete. UnderLimit says that the request began
// under about the present limit; only then can that limit be blamed for losing it.
func (r *round) add(a answer, underLimit bool, now time.Duration) bool {
	latency, work := a.latency.Seconds(), a.normal.Seconds()
	r.ended++
	r.time += latency
	r.squares += latency * latency
	r.work += work
	r.workSquares += work * work
	if !a.lost || !a.failed {
		r.done += work
	}
	// A client that spent longer in the gate's queue than in the handler was not lost by too high a limit.
	if a.lost && underLimit && (!a.clientGone || a.waited < a.latency) {
		r.lost++
	}
	r.leftovers = r.leftovers || !underLimit
	elapsed := now - r.start
	if r.ended < minSamples || elapsed < lateSlack {
		return false
	}
	// Where a few slow or heavy requests dominate the sums, it takes more answers and more time to see enough of them.
	precise := r.time*r.time >= roundAnswers*r.squares && r.work*r.work >= roundAnswers*r.workSquares &&
		elapsed.Seconds() >= r.squares/r.time/2
	return r.lost == r.ended || r.ended >= r.limit && (precise || elapsed > longRound)
}

// A result is what one round found.
type result struct {
	limit      float64
	crowd      float64 // the mean number in flight
	throughput float64 // work done a second, whether or not its client still waited
	stretch    float64 // the mean latency over the normal one
	demand     float64 // the work that arrived over the work that ended
	lost       float64 // the share of answers that were of no use
	noise      float64 // the standard error of that share, at its worst
}

func (r *round) result(now time.Duration) result {
	elapsed := (now - r.start).Seconds()
	crowd := max(r.busy/elapsed, 1e-3)
	if crowd < band*r.limit && !r.leftovers {
		// In a steady crowd the latencies give a second measure of the time that these answers took
		// (Little's law). It errs where the clock does not, as when answers come in waves, and vice versa.
		elapsed = (elapsed + r.time/crowd) / 2
	}
	return result{
		limit:      r.limit,
		crowd:      crowd,
		throughput: max(r.done, r.work/r.ended) / elapsed,
		stretch:    r.time / r.work,
		demand:     r.arrived / r.work,
		lost:       r.lost / r.ended,
		noise:      0.5 / math.Sqrt(r.ended),
	}
}

// cost is the time in flight for each unit of work done. It is the same at any crowd that meets no queue.
func (r result) cost() float64 { return r.crowd / r.throughput }

// lostMoreThan reports whether r lost a larger share of its clients, by more than chance. Where
// the other lost most of its own, the work is too slow for them at any crowd, and the shares say little.
func (r result) lostMoreThan(other result) bool {
	return other.lost < 0.5 && r.lost > other.lost+2*(r.noise+other.noise)
}

// queueingBeyond says how much of the growth from a smaller crowd went into a queue: 0 if the cost stayed
// the same, and 1 if it grew as the crowd did, or if more clients were lost.
func (r result) queueingBeyond(smaller result) float64 {
	if r.lostMoreThan(smaller) {
		return 1
	}
	return math.Log(r.cost()/smaller.cost()) / math.Log(r.crowd/smaller.crowd)
}
