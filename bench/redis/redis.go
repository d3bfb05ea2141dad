// Package redis times the Redis store beside its peers, on real servers on loopback.
package redis

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/sluice/sluice/bench/internal/measure"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

const (
	manyCallers = 256
	manyKeys    = 10_000
)

var (
	spread  = work{name: "256 callers, 10,000 keys, admitted", callers: manyCallers, keys: manyKeys}
	hot     = work{name: "256 callers, one hot key, admitted", callers: manyCallers, keys: 1}
	refused = work{name: "256 callers, 10,000 keys over their limit", callers: manyCallers, keys: manyKeys, overLimit: true}
	alone   = work{name: "1 caller, 10,000 keys, admitted", callers: 1, keys: manyKeys}
)

var columns = []string{"Decisions/s", "p50", "p99", "Redis CPU per decision"}

// Run prints the tables. It needs redis-server.
func Run(out io.Writer) error {
	server, err := redistest.Start()
	if err != nil {
		return err
	}
	defer server.Close()
	single := newField(server)
	defer single.close()
	for _, w := range []work{spread, hot, refused, alone} {
		if err := single.race(out, server.Version(), w); err != nil {
			return err
		}
	}
	if err := single.kinds(out, spread); err != nil {
		return err
	}
	for _, w := range []work{spread, refused} {
		if err := single.throughGin(out, w); err != nil {
			return err
		}
	}

	cluster, err := redistest.StartCluster()
	if err != nil {
		return err
	}
	defer cluster.Close()
	three := newField(cluster.Nodes...)
	defer three.close()
	return three.race(out, "A 3-node cluster", spread)
}

// race times a token bucket beside the peers.
func (f field) race(out io.Writer, title string, w work) error {
	if err := f.empty(); err != nil {
		return err
	}
	peers, err := f.peers(w)
	if err != nil {
		return err
	}
	pipelined, err := f.pipelinedPeers(w)
	if err != nil {
		return err
	}
	burst, perHour := w.quota()
	ours := f.sluice("Sluice", core.PerHour(perHour).Burst(burst))
	results, err := compare(w, f.servers, slices.Concat([]contestant{ours}, peers, pipelined))
	if err != nil {
		return err
	}
	printResults(measure.NewTable(out, title+": "+w.name, append([]string{"Library"}, columns...)...), results)
	against := func(others []result) measure.Ratio {
		return measure.Ratio(results[0].perSecond / slices.MaxFunc(others, byThroughput).perSecond)
	}
	fmt.Fprintf(out, "\nSluice makes %v the decisions of the fastest peer on a plain client, and %v those of the fastest auto-pipelined one.\n",
		against(results[1:1+len(peers)]), against(results[1+len(peers):]))
	return nil
}

// kinds times each kind of limit. A semaphore's decision includes its release.
func (f field) kinds(out io.Writer, w work) error {
	if err := f.empty(); err != nil {
		return err
	}
	bucket := core.PerHour(refillsPerHour).Burst(plenty)
	results, err := compare(w, f.servers, []contestant{
		f.sluice("token bucket", bucket),
		f.sluice("leaky bucket", core.LeakyBucket(1_000_000, time.Second)),
		f.sluice("fixed window", core.FixedWindow(plenty, time.Hour)),
		f.sluice("aligned window", core.FixedWindow(plenty, time.Hour).Aligned(time.UTC)),
		f.sluice("sliding window", core.SlidingWindow(plenty, 15*time.Second)),
		f.sluice("semaphore", core.Semaphore(plenty)),
		f.sluice("two buckets and a window", core.PerMinute(refillsPerHour).Burst(plenty), bucket, core.FixedWindow(plenty, time.Hour)),
		f.sluice("a month that warns", core.Monthly(plenty, time.UTC).WarnAt(0.8)),
		f.sluice("a bucket that bans", bucket.Ban(time.Minute, time.Hour)),
		f.settling("a provisional charge, and its refund", bucket),
		f.adjusting("Adjust", bucket),
	})
	if err == nil {
		printResults(measure.NewTable(out, "Each kind of limit and of call: "+w.name, append([]string{"Policy"}, columns...)...), results)
	}
	return err
}

func printResults(table measure.Table, results []result) {
	micros := func(d time.Duration) string { return fmt.Sprintf("%.1f µs", d.Seconds()*1e6) }
	for _, r := range results {
		table.Row(r.name, fmt.Sprintf("%.0f", r.perSecond), micros(r.p50), micros(r.p99), micros(r.redisCPU))
	}
}
