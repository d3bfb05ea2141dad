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
	healthyTime   = 5 * time.Second
	disturbedTime = 30 * time.Second
	recoveryTime  = 5 * time.Second
)

var protections = map[bool]string{false: unprotected.name, true: shed.name}

// slowDatabase is a load whose queries fill 40% of the pool, and then take ten times as long for a while.
func slowDatabase(path string, cached float64, disturbed time.Duration) load {
	capacity := poolSize / queryTime.Seconds()
	rate := 0.4 * capacity / (1 - cached)
	return load{path, cached, schedule{{healthyTime, rate, capacity, 1}, {disturbed, rate, capacity / 10, 10}, {recoveryTime, rate, capacity, 1}}}
}

// Postgres sends open-loop load over loopback to a Gin server with a cached route and a real PostgreSQL,
// whose queries turn ten times slower. It takes about six minutes.
func Postgres(out io.Writer) error {
	db, err := startPostgres()
	if err != nil {
		return err
	}
	defer db.stop()
	table := measure.NewTable(out, "Gin, database/sql and PostgreSQL; a pool of 10, queries from 20 to 200 ms, clients wait 1 s",
		"cached requests", "queries get the context", "server", "queries' goodput", "their p99", "cached ones served", "queries served after")
	for _, cached := range []float64{0.25, 0.6} {
		for _, path := range []string{queryPath, deafQueryPath} {
			for _, protected := range []bool{false, true} {
				l := slowDatabase(path, cached, disturbedTime)
				queries, hits, err := l.attack(protected, db.dataSource())
				if err != nil {
					return err
				}
				table.Row(percent(cached), path == queryPath, protections[protected],
					percent(queries[1].goodput(l.stages[1])), queries[1].p99(), percent(hits[1].served()), percent(queries[2].served()))
			}
		}
	}
	return nil
}

// CPU offers a Gin server three times what its one thread can do. It takes about 90 seconds.
func CPU(out io.Writer) error {
	capacity, err := cpuCapacity()
	if err != nil {
		return err
	}
	l := load{path: computePath, stages: schedule{
		{healthyTime, capacity / 2, capacity, 1}, {disturbedTime, 3 * capacity, capacity, 1}, {recoveryTime, capacity / 2, capacity, 1},
	}}
	table := measure.NewTable(out, fmt.Sprintf("A CPU-bound Gin server that can answer %.0f a second; clients wait 1 s", capacity),
		"server", "goodput at threefold load", "p99 of those not refused", "refused before", "served after")
	for _, protected := range []bool{false, true} {
		got, _, err := l.attack(protected, "")
		if err != nil {
			return err
		}
		table.Row(protections[protected], percent(got[1].goodput(l.stages[1])), got[1].p99(), got[0].refused, percent(got[2].served()))
	}
	return nil
}

// cpuCapacity measures the answers a second that the server gives to a few tireless clients.
func cpuCapacity() (float64, error) {
	s, err := startServer(false, "")
	if err != nil {
		return 0, err
	}
	defer s.stop()
	var metrics vegeta.Metrics
	attacker := vegeta.NewAttacker(vegeta.Workers(4), vegeta.MaxWorkers(4), vegeta.Proxy(nil))
	for result := range attacker.Attack(vegeta.NewStaticTargeter(vegeta.Target{Method: http.MethodGet, URL: s.url + computePath}), vegeta.ConstantPacer{}, 3*time.Second, "") {
		metrics.Add(result)
	}
	if metrics.Close(); metrics.Success < 1 {
		return 0, fmt.Errorf("measuring the CPU's capacity: %v", metrics.Errors)
	}
	return metrics.Throughput, nil
}
