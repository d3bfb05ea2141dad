package shedhttp

import (
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"
)

const (
	idleYieldOdds = 16               // one request in so many looks for a queue in the scheduler
	longYield     = time.Millisecond // a yield that takes longer has found such a queue
	busyYields    = 1000             // how many requests in a row yield after that
)

// A yielder lets the Shedder see a CPU bottleneck. Requests then queue in Go's scheduler before they
// reach any middleware, and once there each runs at full speed, so no latency shows. Sending a request to
// the back of that queue, with its permit in hand, makes the queue part of its latency.
//
// On an idle server a yield costs microseconds for nothing, so only a few requests yield until one finds
// a queue.
type yielder struct {
	left atomic.Int32 // requests that are still to yield for certain
}

func (y *yielder) yield() {
	busy := y.left.Load() > 0
	if !busy && rand.N(idleYieldOdds) != 0 {
		return
	}
	start := time.Now()
	runtime.Gosched()
	if time.Since(start) > longYield {
		y.left.Store(busyYields)
	} else if busy {
		y.left.Add(-1)
	}
}
