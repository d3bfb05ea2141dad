package overloadsim

import (
	"net/http"
	"slices"
	"sync"
	"time"
)

// Two groups of requests that no Route names.
const (
	All   = ""
	Flood = "flood" // those of the client that Trouble.Flood describes
)

// A Result is what came of one run. Its maps are by group, and about the requests of the judged minute.
type Result struct {
	Served  map[string]float64 // answers in time, as a share of the requests
	Goodput map[string]float64 // answers in time, as a share of those that the pools had room for
	// P99 is the 99th percentile of the latency of requests that reached their handler, waiting included,
	// over that of their service times. It leaves out the first ten seconds.
	P99 float64

	RefusedBefore float64 // the share of requests refused before the trouble
	ServedAfter   float64 // the share answered in time from ten seconds after it
	PerSecond     map[string][]int
}

// A score counts the fates of a run's requests.
type score struct {
	*Scenario

	mu                  sync.Mutex
	judged              map[string]*tally
	inTrouble           map[string]float64 // good answers, without those of a pool's backlog after the trouble
	before, after       tally
	latencies, services []time.Duration
	perSecond           map[string][]int
}

type tally struct{ requests, counted float64 }

func (t *tally) add(counts bool) {
	if t.requests++; counts {
		t.counted++
	}
}

func (t *tally) share() float64 { return t.counted / max(t.requests, 1) }

func newScore(s *Scenario) *score {
	return &score{Scenario: s, judged: map[string]*tally{}, inTrouble: map[string]float64{}, perSecond: map[string][]int{}}
}

func (sc *score) record(c *call, good bool, took, service time.Duration) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if sc.perSecond[c.group] == nil {
		sc.perSecond[c.group] = make([]int, sc.Length()/time.Second)
	}
	if end := c.arrives + took; good && end < sc.Length() {
		sc.perSecond[c.group][end/time.Second]++
	}
	switch since := c.arrives - sc.lead(); {
	case c.route.Early > 0 && (since < 0 || since >= Judged):
	case since < 0:
		sc.before.add(c.status == http.StatusServiceUnavailable)
	case since >= Judged+settling:
		sc.after.add(good)
	case since < Judged:
		for _, group := range [...]string{All, c.group} {
			if sc.judged[group] == nil {
				sc.judged[group] = new(tally)
			}
			sc.judged[group].add(good)
			if good && (c.route.Pool == 0 || since+took < Judged) {
				sc.inTrouble[group]++
			}
		}
		if since >= settling && (c.status == http.StatusOK || c.status == http.StatusGatewayTimeout) {
			sc.latencies, sc.services = append(sc.latencies, took), append(sc.services, service)
		}
	}
}

func (sc *score) result() Result {
	offered, possible := map[string]float64{}, map[string]float64{}
	for t := sc.lead() + time.Second/2; t < sc.lead()+Judged; t += time.Second {
		offers, fits := sc.RatesAt(t)
		for i, route := range sc.Routes {
			for _, group := range [...]string{All, route.Group} {
				offered[group], possible[group] = offered[group]+offers[i], possible[group]+fits[i]
			}
		}
	}
	r := Result{
		Served: map[string]float64{}, Goodput: map[string]float64{}, P99: p99(sc.latencies) / p99(sc.services),
		RefusedBefore: sc.before.share(), ServedAfter: sc.after.share(), PerSecond: sc.perSecond,
	}
	for group, t := range sc.judged {
		r.Served[group], r.Goodput[group] = t.share(), t.share()
		if possible[group] < offered[group] {
			r.Goodput[group] = sc.inTrouble[group] / min(possible[group], t.requests)
		}
	}
	return r
}

func p99(times []time.Duration) float64 {
	if len(times) == 0 {
		return 1
	}
	slices.Sort(times)
	return float64(times[len(times)*99/100])
}
