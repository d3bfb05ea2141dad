// Package measure times contestants side by side.
//
// A shared machine's speed wanders from one second to the next, so contestants take turns in short
// rounds and each is given its median round. Trust the ratios more than the times.
package measure

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	rounds    = 9
	roundTime = 40 * time.Millisecond
)

// A Contestant is one way of doing the work that is compared.
type Contestant struct {
	Name string
	// Worker is called once for each thread and returns that thread's operation.
	Worker func(thread int) func()
}

// A Result is what one operation costs. On several threads, Ns is the elapsed time divided by the
// operations of all threads.
type Result struct {
	Name       string
	Ns, Allocs float64
}

// Less returns what r costs beyond base.
func (r Result) Less(base Result) Result {
	return Result{r.Name, r.Ns - base.Ns, r.Allocs - base.Allocs}
}

// Fastest returns the result with the least time.
func Fastest(results []Result) Result {
	return slices.MinFunc(results, func(a, b Result) int { return int(1000 * (a.Ns - b.Ns)) })
}

// Compare times the contestants on the given number of threads and returns their results in order.
func Compare(threads int, contestants ...Contestant) []Result {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
	runtime.GC() // of the set-up's garbage, which would upset the calibration
	runners := make([]runner, len(contestants))
	for i, c := range contestants {
		for thread := range threads {
			runners[i].ops = append(runners[i].ops, c.Worker(thread))
		}
		runners[i].calibrate()
	}
	runtime.GC()
	for range rounds {
		for i := range runners {
			runners[i].round()
		}
	}
	results := make([]Result, len(contestants))
	for i, r := range runners {
		results[i] = Result{contestants[i].Name, median(r.ns), median(r.allocs)}
	}
	return results
}

type runner struct {
	ops        []func() // one for each thread
	repeats    int      // of each op in a round
	ns, allocs []float64
}

func (r *runner) calibrate() {
	r.repeats = 16
	quickest := func() time.Duration { return min(r.run(), r.run()) } // one pause must not end it early
	took := quickest()
	for ; took < roundTime/4; took = quickest() {
		r.repeats *= 2
	}
	r.repeats = max(1, int(time.Duration(r.repeats)*roundTime/took))
}

func (r *runner) round() {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	took := r.run()
	runtime.ReadMemStats(&after)
	total := float64(r.repeats * len(r.ops))
	r.ns = append(r.ns, float64(took)/total)
	r.allocs = append(r.allocs, float64(after.Mallocs-before.Mallocs)/total)
}

func (r *runner) run() time.Duration {
	var wg sync.WaitGroup
	start := time.Now()
	for _, op := range r.ops {
		wg.Go(func() {
			for range r.repeats {
				op()
			}
		})
	}
	wg.Wait()
	return time.Since(start)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// HeapBytes returns the size of what is still in use.
func HeapBytes() float64 {
	var stats runtime.MemStats
	for range 3 { // what has a finalizer, or is in a pool, outlives a cycle
		runtime.GC()
	}
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
