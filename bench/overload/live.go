package overload

import (
	"fmt"
	"io"
	"net/http"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/sluice/sluice/bench/internal/measure"
)

const (
	patience      = time.Second
	healthyTime   = 5 * time.Second
	disturbedTime = 30 * time.Second
	recoveryTime  = 10 * time.Second
)

// A stage is part of a live run. Rates are per second.
type stage struct {
	length         time.Duration
	rate, capacity float64
	slowdown       int64
}

// Live sends open-loop load to a real Gin server on loopback, with and without the Shedder: once
// with its database slowed tenfold, and once with three times what its CPU can do. It takes about
// three minutes.
func Live(out io.Writer) error {
	cpu, err := cpuCapacity()
	if err != nil {
		return err
	}
	pool := poolSize / queryTime.Seconds()
	table := measure.NewTable(out, "A Gin server under vegeta; clients wait 1 s",
		"run", "server", "offered", "capacity", "goodput", "p99 of those not refused", "refused before", "goodput after")
	for _, run := range []struct {
		name, path string
		stages     schedule
	}{
		{"database ten times slower", "/query", schedule{
			{healthyTime, 0.7 * pool, pool, 1}, {disturbedTime, 0.7 * pool, pool / 10, 10}, {recoveryTime, 0.7 * pool, pool, 1},
		}},
		{"CPU-bound, threefold load", "/compute", schedule{
			{healthyTime, 0.5 * cpu, cpu, 1}, {disturbedTime, 3 * cpu, cpu, 1}, {recoveryTime, 0.5 * cpu, cpu, 1},
		}},
	} {
		for _, shed := range []bool{false, true} {
			got, err := attack(shed, run.path, run.stages)
			if err != nil {
				return err
			}
			during := run.stages[1]
			table.Row(run.name, map[bool]string{false: "no protection", true: "Shedder"}[shed],
				fmt.Sprintf("%.0f/s", during.rate), fmt.Sprintf("%.0f/s", during.capacity),
				percent(got[1].goodput(during)), got[1].p99(), got[0].refused, percent(got[2].goodput(run.stages[2])))
		}
	}
	return nil
}

// cpuCapacity measures the answers a second that the server gives to a few tireless clients.
func cpuCapacity() (float64, error) {
	s, err := startServer(false)
	if err != nil {
		return 0, err
	}
	defer s.stop()
	var metrics vegeta.Metrics
	attacker := vegeta.NewAttacker(vegeta.Workers(4), vegeta.MaxWorkers(4), vegeta.Proxy(nil))
	for result := range attacker.Attack(target(s, "/compute"), vegeta.ConstantPacer{}, 3*time.Second, "") {
		metrics.Add(result)
	}
	if metrics.Close(); metrics.Success < 1 {
		return 0, fmt.Errorf("measuring the CPU's capacity: %v", metrics.Errors)
	}
	return metrics.Throughput, nil
}

func target(s *server, path string) vegeta.Targeter {
	return vegeta.NewStaticTargeter(vegeta.Target{Method: http.MethodGet, URL: s.url + path})
}

// attack plays the stages against a new server, and returns what came of the requests sent in each.
func attack(shed bool, path string, stages schedule) ([]outcome, error) {
	s, err := startServer(shed)
	if err != nil {
		return nil, err
	}
	defer s.stop()
	var length time.Duration
	for _, st := range stages {
		defer time.AfterFunc(length, func() { s.slowDown(st.slowdown) }).Stop()
		length += st.length
	}
	outcomes, start := make([]outcome, len(stages)), time.Now()
	attacker := vegeta.NewAttacker(vegeta.Timeout(patience), vegeta.Proxy(nil))
	for result := range attacker.Attack(target(s, path), stages, length, "") {
		i, _ := stages.at(result.Timestamp.Sub(start))
		outcomes[i].add(result)
	}
	return outcomes, nil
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
	good, refused int
	latencies     vegeta.LatencyMetrics
}

func (o *outcome) add(r *vegeta.Result) {
	switch r.Code {
	case http.StatusServiceUnavailable:
		o.refused++
		return
	case http.StatusOK:
		o.good++
	}
	o.latencies.Add(r.Latency)
}

func (o *outcome) goodput(s stage) float64 {
	return float64(o.good) / (min(s.rate, s.capacity) * s.length.Seconds())
}

func (o *outcome) p99() string {
	if p99 := o.latencies.Quantile(0.99); p99 < patience {
		return p99.Round(time.Millisecond).String()
	}
	return "timed out"
}
