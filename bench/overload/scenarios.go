package overload

import (
	"fmt"
	"io"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/bench/internal/measure"
	"github.com/sluice/sluice/internal/testkit/overloadsim"
)

const (
	seeds = 5

	// The algorithm was tuned on no generated service from this number on.
	firstUntuned, untuned = 5000, 120
)

// Scenarios plays every scenario in virtual time, and prints the worst of several seeds: of Shed() on
// net/http, and of one seed for each peer.
func Scenarios(out io.Writer) error {
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	fmt.Fprintln(out, "Each cell is goodput, then p99 over the p99 of the service times.")
	compare(out, "The standard scenarios", overloadsim.Standard(), shed.server)
	compare(out, "Several routes", overloadsim.Mixed(), shed.server)
	compare(out, "Handlers and clients", overloadsim.Clients(), shed.server)
	compare(out, "Doing no harm", overloadsim.Harmless(), shed.server)
	compare(out, "Other overloads", overloadsim.Harsh(), shed.server)
	compare(out, "Mixed work under one route", overloadsim.OneRouteMixed(), overloadsim.OneRoute)
	return nil
}

// Frameworks plays the scenarios with several routes and kinds of client on each framework, and prints
// the goals that any seed misses.
func Frameworks(out io.Writer) error {
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	scenarios := slices.Concat(overloadsim.Mixed(), overloadsim.Clients(), overloadsim.Harmless())
	table := measure.NewTable(out, fmt.Sprintf("%d scenarios, %d seeds each", len(scenarios), seeds), "framework", "missed goals")
	for _, name := range slices.Sorted(maps.Keys(overloadsim.Frameworks)) {
		var missed []string
		for _, s := range scenarios {
			if _, misses := play(s, overloadsim.Frameworks[name]); len(misses) > 0 {
				missed = append(missed, s.Name+": "+strings.Join(misses, ", "))
			}
		}
		table.Row(name, describe(missed))
	}
	return nil
}

// Generated plays random services that played no part in tuning, and compares the share of their requests
// that is served with that under no protection.
func Generated(out io.Writer) error {
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	served := func(c contestant) []float64 {
		return parallel(untuned, func(i int) float64 {
			return simulate(overloadsim.Generate(firstUntuned+uint64(i)), 1, c.server).Served[overloadsim.All]
		})
	}
	table := measure.NewTable(out, fmt.Sprintf("%d generated services", untuned),
		"protection", "served, on average", "points over none", "worst service", "services over 5 points below none")
	bare := served(unprotected)
	for _, c := range append(slices.Clone(peers), shed) {
		var mean, gain, worst float64
		harmed := 0
		for i, share := range served(c) {
			mean, gain, worst = mean+share/untuned, gain+(share-bare[i])/untuned, min(worst, share-bare[i])
			if share < bare[i]-0.05 {
				harmed++
			}
		}
		table.Row(c.name, percent(mean), fmt.Sprintf("%+.1f", 100*gain), fmt.Sprintf("%+.1f", 100*worst), harmed)
	}
	return nil
}

func compare(out io.Writer, title string, scenarios []overloadsim.Scenario, server overloadsim.Server) {
	others := append([]contestant{unprotected}, peers...)
	columns := []string{"scenario"}
	for _, c := range others {
		columns = append(columns, c.name)
	}
	table := measure.NewTable(out, title, append(columns, shed.name, "by group", "missed goals")...)
	cell := func(r overloadsim.Result) string { return percent(r.Goodput[overloadsim.All]) + ", " + times(r.P99) }
	for _, s := range scenarios {
		brief := s
		brief.Lead = 0 // an unprotected service would pile up millions of requests in a long one
		row := append([]any{s.Name}, parallel(len(others), func(i int) any { return cell(simulate(brief, 1, others[i].server)) })...)
		worst, misses := play(s, server)
		var groups []string
		for _, group := range slices.Sorted(maps.Keys(worst.Goodput))[1:] {
			groups = append(groups, group+" "+percent(worst.Goodput[group]))
		}
		table.Row(append(row, cell(worst), strings.Join(groups, ", "), describe(misses))...)
	}
}

// play returns the worst goodput and p99 over the seeds, and the goals that any of them missed.
func play(s overloadsim.Scenario, server overloadsim.Server) (worst overloadsim.Result, misses []string) {
	results := parallel(seeds, func(i int) overloadsim.Result { return simulate(s, uint64(i+1), server) })
	worst.Goodput = maps.Clone(results[0].Goodput)
	for i, r := range results {
		for group, goodput := range r.Goodput {
			worst.Goodput[group] = min(worst.Goodput[group], goodput)
		}
		worst.P99 = max(worst.P99, r.P99)
		misses = append(misses, s.Misses(r, func() overloadsim.Result { return simulate(s, uint64(i+1), unprotected.server) })...)
	}
	return worst, misses
}

// parallel returns f's result for each number below n, using every core.
func parallel[T any](n int, f func(int) T) []T {
	results, threads := make([]T, n), make(chan struct{}, runtime.GOMAXPROCS(0))
	var wg sync.WaitGroup
	for i := range results {
		threads <- struct{}{}
		wg.Go(func() {
			results[i] = f(i)
			<-threads
		})
	}
	wg.Wait()
	return results
}

func describe(misses []string) string {
	if len(misses) == 0 {
		return "none"
	}
	return "**" + strings.Join(misses, "; ") + "**"
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func times(ratio float64) string {
	if ratio >= 10 {
		return fmt.Sprintf("%.0fx", ratio)
	}
	return measure.Ratio(ratio).String()
}
