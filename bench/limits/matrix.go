package limits

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/bench/internal/measure"
	"github.com/sluice/sluice/core"
)

// A matrix collects cells, each Sluice against the fastest peer that has the feature, or else against
// Sluice's own token bucket.
type matrix struct {
	cells    []cell
	refusals []cell // ours is a refusal, and rival the admission
	err      error
}

type cell struct {
	name        string
	ours, rival measure.Result
}

func (c cell) ratio() float64 { return c.rival.Ns / c.ours.Ns }

// add records results whose first is ours, and returns that.
func (m *matrix) add(name string, j job, results []measure.Result, err error) measure.Result {
	if err != nil {
		m.err = errors.Join(m.err, fmt.Errorf("%s: %w", name, err))
		return measure.Result{}
	}
	if j.refused {
		name += ", refused"
	}
	if j.threads > 1 {
		name += ", 2 threads"
	}
	m.cells = append(m.cells, cell{name, results[0], measure.Fastest(results[1:])})
	return results[0]
}

func (m *matrix) core(name string, j job, entrants ...entrant) measure.Result {
	results, err := j.run(entrants...)
	return m.add("core, "+name, j, results, err)
}

func (m *matrix) http(f framework, name string, j job, s setUp) measure.Result {
	s.feature = f.likePeers
	results, err := f.added(j, s)
	return m.add(f.name+", "+name, j, results, err)
}

// bothWays times a cell admitted and refused, on 1 and 2 threads.
func (m *matrix) bothWays(name string, keys []string, time func(job) measure.Result) {
	for threads := 1; threads <= 2; threads++ {
		admitted, refused := time(job{keys, threads, false}), time(job{keys, threads, true})
		if threads == 1 {
			m.refusals = append(m.refusals, cell{name, refused, admitted})
		}
	}
}

// Matrix times each kind of limit and of key through each interface, and prints the cells worst first.
func Matrix(out io.Writer) error {
	var m matrix
	m.kinds()
	m.queues()
	m.sizes()
	m.frameworks()

	slices.SortFunc(m.cells, func(a, b cell) int { return cmp.Compare(a.ratio(), b.ratio()) })
	own := func(c cell) bool { return c.rival.Name == plainBucket.name }
	printCells(out, "Against the fastest peer with the feature", slices.DeleteFunc(slices.Clone(m.cells), own))
	printCells(out, "Features that no peer has", slices.DeleteFunc(m.cells, func(c cell) bool { return !own(c) }))
	table := measure.NewTable(out, "A refusal against an admission", "Cell", "Admitted", "Refused", "Refused / admitted")
	for _, c := range m.refusals {
		table.Row(c.name, c.rival, c.ours, measure.Ratio(1/c.ratio()))
	}
	return m.err
}

func printCells(out io.Writer, title string, cells []cell) {
	table := measure.NewTable(out, title, "Cell", "Sluice", "Rival", "Its time", "Rival / Sluice")
	for _, c := range cells {
		table.Row(c.name, c.ours, c.rival.Name, c.rival, measure.Ratio(c.ratio()))
	}
}

var (
	plainBucket = entrant{"our token bucket", allow(tokenBucket).open}
	bucketPeers = []entrant{sethvargoPeer, throttledPeer, echoPeer, rateMapPeer, rateSyncMapPeer}
)

func (m *matrix) kinds() {
	keys := texts(1000, ipv4)
	for _, kind := range []struct {
		name   string
		ours   entrant
		rivals []entrant
	}{
		{"token bucket", allow(tokenBucket), bucketPeers},
		{"token bucket by Acquire", acquire(tokenBucket), bucketPeers},
		{"fixed window", allow(func(n int) core.Policy { return core.Policy{core.FixedWindow(n, period)} }), []entrant{ululePeer, sethvargoPeer}},
		{"sliding window", allow(func(n int) core.Policy { return core.Policy{core.SlidingWindow(n, period)} }), []entrant{httpratePeer}},
		{"leaky bucket", allow(leakyBucket), []entrant{plainBucket}},
		{"semaphore", semaphore, []entrant{plainBucket}},
		{"3 limits", allow(func(n int) core.Policy {
			return core.Policy{core.TokenBucket(n, period), core.TokenBucket(n, 2*period), core.FixedWindow(n, period)}
		}), []entrant{plainBucket}},
	} {
		m.bothWays("core, "+kind.name, keys, func(j job) measure.Result {
			if kind.name == "leaky bucket" && j.threads > 1 && !j.refused {
				return measure.Result{} // two threads would meet on a key within one interval, and be refused
			}
			return m.core(kind.name, j, append([]entrant{kind.ours}, kind.rivals...)...)
		})
	}
}

// leakyBucket admits without a wait only if a key's calls are an interval apart.
func leakyBucket(n int) core.Policy {
	if n == 1 {
		return core.Policy{core.LeakyBucket(1, period)}
	}
	return core.Policy{core.LeakyBucket(1000, time.Millisecond)}
}

// semaphore keeps the permits of a limit of one, so that it goes on refusing.
var semaphore = entrant{"Sluice", func(n int) func() decider {
	l := core.MustNew(core.Config{Policy: core.Policy{core.Semaphore(n)}})
	return shared(func(key string) bool {
		permit, err := l.Acquire(ctx, core.Request{Key: key})
		if n > 1 {
			permit.Release()
		}
		return err == nil
	})
}}

func (m *matrix) sizes() {
	fastest := []entrant{allow(tokenBucket), sethvargoPeer, httpratePeer, rateMapPeer}
	long, many := texts(1000, longKey), texts(10_000_000, ipv4)
	for threads := 1; threads <= 2; threads++ {
		m.core("200-byte keys", job{keys: long, threads: threads}, append(fastest, echoPeer, rateSyncMapPeer)...)
		m.core("10,000,000 keys", job{keys: many, threads: threads}, fastest...)
	}
	m.newKeys()
}

func longKey(i int) string { return strings.Repeat("k", 190) + strconv.Itoa(1e9+i) }

// newKeys gives every call a key of its own, at a full table. Of the peers only throttled has a bound.
func (m *matrix) newKeys() {
	const bound = 1_000_000
	keys := texts(8*bound, ipv4)
	ours := entrant{"Sluice", func(n int) func() decider {
		l := core.MustNew(core.Config{Policy: tokenBucket(n), MaxKeys: bound})
		return shared(func(key string) bool { return l.Allow(ctx, key) })
	}}
	for threads := 1; threads <= 2; threads++ {
		m.core("new keys at a full table", job{keys: keys, threads: threads}, ours, boundedThrottled(bound))
	}
}

func (m *matrix) frameworks() {
	v4 := texts(1000, ipv4Peer)
	for _, f := range frameworks {
		m.bothWays(f.name, v4, func(j job) measure.Result { return m.http(f, "IPv4", j, setUp{rules: 1}) })
		m.http(f, "3 rules", job{keys: v4, threads: 1}, setUp{rules: 3})
		for _, key := range []struct {
			name   string
			keying keying
			text   func(int) string
		}{
			{"IPv6", byPeer, ipv6Peer},
			{"forwarded", byForwarded, ipv4},
			{"header", byHeader, func(i int) string { return "key-" + strconv.Itoa(i) }},
			{"200-byte header", byHeader, longKey},
			{"Join", byJoin, func(i int) string { return "key-" + strconv.Itoa(i) }},
			{"200-byte Join", byJoin, longKey},
		} {
			m.http(f, key.name, job{keys: texts(1000, key.text), threads: 1}, setUp{rules: 1, keying: key.keying})
		}
	}
}
