package overload

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"
)

const patience = time.Second

// A load is what clients ask of a live server.
type load struct {
	path   string
	cached float64 // the share of requests that go to the cached route instead
	stages schedule
}

// A stage is part of a load. Rates are per second, and the capacity is that of the load's path.
type stage struct {
	length         time.Duration
	rate, capacity float64
	slowdown       int64
}

// attack plays the load against a new server, and returns what came of each stage's requests, for the
// load's path and for the cached route.
func (l load) attack(shed bool, dataSource string) (own, cached []outcome, err error) {
	s, err := startServer(shed, dataSource)
	if err != nil {
		return nil, nil, err
	}
	defer s.stop()
	var length time.Duration
	for _, st := range l.stages {
		defer time.AfterFunc(length, func() { s.slowDown(st.slowdown) }).Stop()
		length += st.length
	}
	targeter := func(t *vegeta.Target) error {
		if *t = (vegeta.Target{Method: http.MethodGet, URL: s.url + l.path}); rand.Float64() < l.cached {
			t.URL = s.url + cachedPath
		}
		return nil
	}
	own, cached = make([]outcome, len(l.stages)), make([]outcome, len(l.stages))
	start := time.Now()
	for result := range vegeta.NewAttacker(vegeta.Timeout(patience), vegeta.Proxy(nil)).Attack(targeter, l.stages, length, "") {
		if i, _ := l.stages.at(result.Timestamp.Sub(start)); strings.HasSuffix(result.URL, cachedPath) {
			cached[i].add(result)
		} else {
			own[i].add(result)
		}
	}
	return own, cached, nil
}

// A schedule is a vegeta.Pacer that keeps each stage's rate in turn.
type schedule []stage

// at returns the stage at a time, and how many requests are due by then.
func (s schedule) at(elapsed time.Duration) (index int, due float64) {
	for ; index < len(s)-1 && elapsed >= s[index].length; index++ {
		elapsed -= s[index].length
		due += s[index].rate * s[index].length.Seconds()
	}
	return index, due + s[index].rate*elapsed.Seconds()
}

func (s schedule) Rate(elapsed time.Duration) float64 {
	i, _ := s.at(elapsed)
	return s[i].rate
}

func (s schedule) Pace(elapsed time.Duration, sent uint64) (wait time.Duration, stop bool) {
	i, due := s.at(elapsed)
	return time.Duration(max(float64(sent+1)-due, 0) / s[i].rate * float64(time.Second)), false
}

type outcome struct {
	sent, good, refused int
	latencies           vegeta.LatencyMetrics
}

func (o *outcome) add(r *vegeta.Result) {
	switch o.sent++; r.Code {
	case http.StatusServiceUnavailable:
		o.refused++
		return
	case http.StatusOK:
		o.good++
	}
	o.latencies.Add(r.Latency)
}

func (o *outcome) served() float64 { return float64(o.good) / float64(o.sent) }

// goodput is the answers in time, as a share of those that were possible.
func (o *outcome) goodput(s stage) float64 {
	return float64(o.good) / min(float64(o.sent), s.capacity*s.length.Seconds())
}

func (o *outcome) p99() string {
	if p99 := o.latencies.Quantile(0.99); p99 < patience {
		return p99.Round(time.Millisecond).String()
	}
	return "timed out"
}
