package limits

import (
	"fmt"
	"io"
	"math"
	"runtime"

	"github.com/sluice/sluice/bench/internal/measure"
)

// Core prints the time of one decision, and the memory of one key.
func Core(out io.Writer) error {
	entrants := append([]entrant{allow(tokenBucket), acquire(tokenBucket)}, peers...)
	columns := []string{"Keys", "Threads", "Allow", "Acquire and Release"}
	for _, p := range peers {
		columns = append(columns, p.name)
	}
	table := measure.NewTable(out, "One decision", append(columns, "Fastest peer / Allow", "Acquire / Allow")...)
	product, cells := 1.0, 0.0
	for _, n := range []int{1, 10_000, 1_000_000} {
		keys := texts(n, ipv4)
		for threads := 1; threads <= 2; threads++ {
			results, err := job{keys: keys, threads: threads}.run(entrants...)
			if err != nil {
				return err
			}
			row := []any{n, threads}
			for _, r := range results {
				row = append(row, r)
			}
			ratio := measure.Fastest(results[2:]).Ns / results[0].Ns
			table.Row(append(row, measure.Ratio(ratio), measure.Ratio(results[1].Ns/results[0].Ns))...)
			product, cells = product*ratio, cells+1
		}
	}
	fmt.Fprintf(out, "\nGeometric mean of the fastest peer over Allow: %v\n", measure.Ratio(math.Pow(product, 1/cells)))
	memory(out, append([]entrant{allow(tokenBucket)}, peers...))
	return nil
}

func memory(out io.Writer, entrants []entrant) {
	const keys = 1_000_000
	table := measure.NewTable(out, "Memory", "Limiter", "Idle", "Per key, at 1,000,000")
	for _, e := range entrants {
		before := measure.HeapBytes()
		decide := e.open(roomFor(keys))()
		idle := measure.HeapBytes()
		for i := range keys {
			decide(ipv4(i))
		}
		table.Row(e.name, fmt.Sprintf("%.1f KB", max(idle-before, 0)/1024), fmt.Sprintf("%.0f B", (measure.HeapBytes()-idle)/keys))
		runtime.KeepAlive(decide)
	}
}
