package overload

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/sluice/sluice/bench/internal/measure"
	"github.com/sluice/sluice/internal/testkit/overloadsim"
)

const (
	standardSeeds = 20
	furtherSeeds  = 5 // there are three times as many further scenarios
)

// Scenarios plays every scenario against every contestant in virtual time, and prints the worst of
// several seeds. It takes about ten minutes on two cores.
func Scenarios(out io.Writer) error {
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	fmt.Fprintln(out, "Each cell is goodput, then p99 over the unloaded p99. The last three columns are the Shedder's.")
	compare(out, "The standard scenarios", overloadsim.Standard(), standardSeeds)
	compare(out, "Doing no harm", overloadsim.Harmless(), furtherSeeds)
	compare(out, "Other overloads", overloadsim.Harsh(), furtherSeeds)
	compare(out, "Held out from tuning", overloadsim.HeldOut(), furtherSeeds)

	w := play(overloadsim.Priorities(), contestants[len(contestants)-1], standardSeeds)
	measure.NewTable(out, "Priorities in a threefold spike: the share served", "high (30% of capacity)", "normal (45%)", "low (225%)").
		Row(percent(w.served[2]), percent(w.served[1]), percent(w.served[0]))
	return nil
}

func compare(out io.Writer, title string, scenarios []overloadsim.Scenario, seeds int) {
	columns := []string{"scenario"}
	for _, c := range contestants {
		columns = append(columns, c.name)
	}
	table := measure.NewTable(out, fmt.Sprintf("%s: the worst of %d seeds", title, seeds), append(columns, "its goal", "refused before", "goodput after")...)
	for _, s := range scenarios {
		row := []any{s.Name}
		var w worst
		for _, c := range contestants {
			w = play(s, c, seeds)
			row = append(row, fmt.Sprintf("%s, %s", percent(w.goodput), times(w.p99)))
		}
		before, after := "", ""
		if s.Disturbed() {
			before, after = fmt.Sprintf("%.2f%%", 100*w.refusedFirst), percent(w.goodputLast)
		}
		table.Row(append(row, verdict(s, w), before, after)...)
	}
}

// worst is the worst of each figure over the seeds.
type worst struct {
	goodput, p99              float64
	refusedFirst, goodputLast float64
	served                    [3]float64
}

func play(s overloadsim.Scenario, c contestant, seeds int) worst {
	results := make([]overloadsim.Result, seeds)
	threads := make(chan struct{}, runtime.GOMAXPROCS(0))
	var wg sync.WaitGroup
	for i := range results {
		threads <- struct{}{}
		wg.Go(func() {
			results[i] = simulate(s, uint64(i+1), c)
			<-threads
		})
	}
	wg.Wait()

	w := worst{goodput: 1, goodputLast: 1, served: [3]float64{1, 1, 1}}
	for _, r := range results {
		judged := r.Phases[s.Judged]
		w.goodput, w.p99 = min(w.goodput, judged.Goodput), max(w.p99, judged.P99)
		w.refusedFirst = max(w.refusedFirst, r.Phases[0].Refused)
		w.goodputLast = min(w.goodputLast, r.Phases[len(r.Phases)-1].Goodput)
		for p, share := range judged.Served {
			w.served[p] = min(w.served[p], share)
		}
	}
	return w
}

func verdict(s overloadsim.Scenario, w worst) string {
	if s.Goodput == 0 {
		return ""
	}
	goal := percent(s.Goodput)
	if s.P99 > 0 {
		goal += ", " + times(s.P99)
	}
	if !s.Reached(w.goodput, w.p99) {
		return goal + ": **missed**"
	}
	return goal
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func times(ratio float64) string {
	if ratio >= 10 {
		return fmt.Sprintf("%.0fx", ratio)
	}
	return measure.Ratio(ratio).String()
}
