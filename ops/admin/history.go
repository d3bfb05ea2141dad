package admin

import (
	"maps"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ops/internal/roster"
)

const (
	sampleEvery = 5 * time.Second
	historySpan = 10 * time.Minute
	// present is how far back "now" reaches, for a rate and for a client that is being refused.
	present = 10 * time.Second
)

// A history keeps ten minutes of each part's counters. It reads counters that the parts keep anyway, on a
// timer, so it adds nothing to a request.
type history struct {
	roster *roster.Roster

	mu      sync.Mutex
	series  map[partID][]sample // oldest first
	sampled time.Time           // when the timer last ran
}

// A partID is a weak pointer to a part, so that the history does not keep a deleted rule's keys in memory.
type partID any

// A sample is a part's counters at one moment. Each request is in one of them.
type sample struct {
	at time.Time
	// troubled counts what a limiter's shadow would have refused, the callers who left a shedder's queue, or
	// a transport's failures.
	passed, troubled, refused uint64
}

func readLimiter(l *core.Limiter) (partID, sample) {
	admitted, refused, shadowRefused := l.Outcomes()
	return weak.Make(l), sample{time.Now(), admitted - min(admitted, shadowRefused), shadowRefused, refused}
}

func readShedder(s *core.Shedder) (partID, sample) {
	n := s.Stats()
	return weak.Make(s), sample{time.Now(), n.Admitted, n.Abandoned, n.Refused}
}

func readTransport(t *breaker.Transport) (partID, sample) {
	n := t.Totals()
	return weak.Make(t), sample{time.Now(), n.Successes, n.Failures, n.Refusals}
}

func startHistory(r *roster.Roster) *history {
	h := &history{roster: r, series: map[partID][]sample{}}
	h.sample()
	keepSampling(weak.Make(h))
	return h
}

// keepSampling holds the history weakly, so that the timer stops once the handler is garbage.
func keepSampling(p weak.Pointer[history]) {
	time.AfterFunc(sampleEvery, func() {
		if h := p.Value(); h != nil {
			h.sample()
			keepSampling(p)
		}
	})
}

func (h *history) sample() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.roster.Limiters() {
		h.add(readLimiter(l.Part.Limiter))
	}
	for _, s := range h.roster.Shedders {
		h.add(readShedder(s.Part))
	}
	for _, t := range h.roster.Transports {
		h.add(readTransport(t.Part))
	}
	h.sampled = time.Now()
	maps.DeleteFunc(h.series, func(_ partID, series []sample) bool { return h.sampled.Sub(series[len(series)-1].at) > historySpan })
}

func (h *history) add(id partID, s sample) {
	series := slices.DeleteFunc(h.seriesOf(id), func(old sample) bool { return s.at.Sub(old.at) > historySpan })
	h.series[id] = append(series, s)
}

// seriesOf starts from zero a part that has appeared since the timer last ran, as a reload's new rule does.
func (h *history) seriesOf(id partID) []sample {
	if h.series[id] == nil && !h.sampled.IsZero() {
		return []sample{{at: h.sampled}}
	}
	return h.series[id]
}

// traffic returns what the part has done, up to the sample just taken.
func (h *history) traffic(id partID, now sample) traffic {
	h.mu.Lock()
	defer h.mu.Unlock()
	return newTraffic(h.seriesOf(id), now)
}
