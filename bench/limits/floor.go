package limits

import (
	"bytes"
	"hash/maphash"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"time"

	"github.com/sluice/sluice/bench/internal/measure"
	"github.com/sluice/sluice/core"
)

// Floor prints what any limiter must pay on this machine, and the longest single call.
func Floor(out io.Writer) error {
	start, seed := time.Now(), maphash.MakeSeed()
	var mu sync.Mutex
	step := func(name string, op func()) measure.Contestant {
		return measure.Contestant{Name: name, Worker: func(int) func() { return op }}
	}
	lock := step("locking and unlocking a mutex", func() {
		mu.Lock()
		defer mu.Unlock()
	})
	table := measure.NewTable(out, "The floor", "Step", "Time")
	for _, r := range measure.Compare(1,
		step("reading the monotonic clock", func() { time.Since(start) }),
		step("hashing a short key", func() { maphash.String(seed, "100.10.20.30") }),
		lock,
		step("a random read of 36 MB (1,000,000 keys)", chase(36e6)),
		step("a random read of 360 MB (10,000,000 keys)", chase(360e6)),
	) {
		table.Row(r.Name, r)
	}
	stalls(out)
	return nil
}

// chase returns a step along one random cycle through so many bytes. Each read needs the one before.
func chase(size int) func() {
	type line struct {
		next int
		_    [56]byte
	}
	lines, order := make([]line, size/64), rand.Perm(size/64)
	for i, at := range order {
		lines[at].next = order[(i+1)%len(order)]
	}
	at := 0
	return func() { at = lines[at].next }
}

func stalls(out io.Writer) {
	const calls = 10_000_000
	table := measure.NewTable(out, "The longest of 10,000,000 calls", "While", "Longest", "Over 100 µs", "Over 1 ms")
	watch := func(name string, call func(i int)) {
		debug.FreeOSMemory() // or the runtime would be returning the last table during this one
		var longest time.Duration
		var slow, stalled int
		for i := range calls {
			start := time.Now()
			call(i)
			took := time.Since(start)
			if longest = max(longest, took); took > 100*time.Microsecond {
				slow++
			}
			if took > time.Millisecond {
				stalled++
			}
		}
		table.Row(name, longest.Round(time.Microsecond), slow, stalled)
	}
	newKeys := func(limit core.Limit, maxKeys int) func(int) {
		l := core.MustNew(core.Config{Policy: core.Policy{limit}, MaxKeys: maxKeys})
		return func(i int) { l.Allow(ctx, string([]byte{byte(i), byte(i >> 8), byte(i >> 16)})) }
	}
	watch("doing nothing (the machine's own pauses)", func(int) {})
	var kept [][]byte
	watch("only allocating as much as the next row", func(i int) {
		if i%500 == 0 { // a table allocates about twice what it keeps
			block := bytes.Repeat([]byte{1}, 32<<10)
			if i%1000 == 0 {
				kept = append(kept, block)
			}
		}
	})
	kept = nil
	watch("growing to 10,000,000 keys", newKeys(core.PerHour(1), calls))
	watch("evicting at 1,000,000 keys", newKeys(core.PerHour(1), 1_000_000))
	watch("keys expire as fast as they come", newKeys(core.TokenBucket(1, 100*time.Millisecond), calls))
}
