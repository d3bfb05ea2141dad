// Package metrics reports limiters, shedders, circuits and rules files to Prometheus.
//
//	prometheus.MustRegister(metrics.MustNew(ops.Parts{Rules: []*rules.Set{set}}))
//
// A scrape reads the counters that the parts keep anyway, so a request costs no more for it. Every
// label comes from the program or its rules file, and none from a request. The repository's
// docs/operations.md lists the metrics, with queries and alerts.
package metrics

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ops"
	"github.com/sluice/sluice/ops/internal/roster"
	"github.com/sluice/sluice/ops/rules"
)

// New returns a collector for the parts. It follows the rules files' reloads.
//
// A transport's circuits are reported together, since requests may choose their keys. Those listed,
// by [breaker.Circuit].Key, such as "https://api.example.com", are reported one by one as well.
func New(parts ops.Parts, circuits ...string) (prometheus.Collector, error) {
	r, err := roster.New(parts)
	if err != nil {
		return nil, fmt.Errorf("metrics: %w", err)
	}
	for _, key := range circuits {
		if !utf8.ValidString(key) {
			return nil, fmt.Errorf("metrics: the circuit %q is not UTF-8", key)
		}
	}
	return &collector{r, slices.Clone(circuits)}, nil
}

// MustNew is like [New], but panics on an error.
func MustNew(parts ops.Parts, circuits ...string) prometheus.Collector {
	c, err := New(parts, circuits...)
	if err != nil {
		panic(err)
	}
	return c
}

type collector struct {
	roster   *roster.Roster
	circuits []string
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, f := range families {
		out <- f.desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	s := scrape(out)
	for _, l := range c.roster.Limiters() {
		s.limiter(l.Name, l.Part.Limiter.Stats())
	}
	for _, shedder := range c.roster.Shedders {
		s.shedder(shedder.Name, shedder.Part.Stats())
	}
	for _, transport := range c.roster.Transports {
		s.transport(transport.Name, transport.Part, c.circuits)
	}
	for _, file := range c.roster.Files {
		s.file(file.Name, file.Part.Status())
	}
}

type scrape chan<- prometheus.Metric

func (s scrape) add(f family, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(f.desc, f.kind, value, labels...)
}

// outcomes adds a count for each value of the family's last label.
func (s scrape) outcomes(f family, counts map[string]uint64, labels ...string) {
	for outcome, n := range counts {
		s.add(f, float64(n), append(labels, outcome)...)
	}
}

func (s scrape) limiter(name string, stats core.Stats) {
	s.outcomes(limiterDecisions, map[string]uint64{
		"admitted": stats.Admitted, "refused": stats.Refused, "shadow-refused": stats.ShadowRefused,
	}, name)
	s.add(limiterWarnings, float64(stats.Warnings), name)
	s.add(limiterBans, float64(stats.Bans), name)
	s.add(limiterKeys, float64(stats.Keys), name)
	s.add(limiterEvictions, float64(stats.Evicted), name)
	if stats.Shared {
		s.add(limiterStoreUp, oneIf(!stats.StoreDown), name)
		s.add(limiterLocal, float64(stats.LocalDecisions), name)
		s.add(limiterProcesses, float64(stats.Processes), name)
	}
}

func (s scrape) shedder(name string, stats core.ShedderStats) {
	s.outcomes(shedderDecisions, map[string]uint64{
		"admitted": stats.Admitted, "refused": stats.Refused, "abandoned": stats.Abandoned,
	}, name)
	s.add(shedderLimit, float64(stats.Limit), name)
	s.add(shedderInFlight, float64(stats.InFlight), name)
	s.add(shedderQueued, float64(stats.Queued), name)
	for _, route := range stats.Limited() {
		s.add(shedderRouteLimit, float64(route.Limit), name, route.Route)
		s.add(shedderRouteRefusals, float64(route.Refused), name, route.Route)
	}
}

var states = []breaker.State{breaker.Closed, breaker.HalfOpen, breaker.Open}

func (s scrape) transport(name string, transport *breaker.Transport, listed []string) {
	inState, forced := map[breaker.State]int{}, 0
	for _, c := range transport.Circuits() {
		if inState[c.State]++; c.Forced {
			forced++
		}
		if slices.Contains(listed, c.Key) {
			s.circuit(name, c)
		}
	}
	for _, state := range states {
		s.add(transportCircuits, float64(inState[state]), name, state.String())
	}
	s.add(transportForced, float64(forced), name)
	totals := transport.Totals()
	s.outcomes(transportCalls, callOutcomes(totals), name)
	s.add(transportRetries, float64(totals.Retries), name)
}

func (s scrape) circuit(transport string, c breaker.Circuit) {
	for _, state := range states {
		s.add(circuitState, oneIf(c.State == state), transport, c.Key, state.String())
	}
	s.outcomes(circuitCalls, callOutcomes(c.Counts), transport, c.Key)
}

func callOutcomes(c breaker.Counts) map[string]uint64 {
	return map[string]uint64{"success": c.Successes, "failure": c.Failures, "refused": c.Refusals}
}

func (s scrape) file(name string, status rules.Status) {
	s.outcomes(rulesReloads, map[string]uint64{"success": status.Reloads, "failure": status.Failures}, name)
	s.add(rulesCurrent, oneIf(status.Err == nil), name)
	s.add(rulesLoaded, float64(status.LoadedAt.Unix()), name)
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
