package redisstore

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/core/internal/limits"
)

// Processes count each other so that each knows its share when Redis is away. For each limiter's name
// there is a semaphore that never fills, and every process that has such a limiter holds one slot of it.
// Renewing that lease returns the number of holders.

const (
	// The census runs often at first, as processes tend to start together, and then once a second.
	firstCensusInterval = 25 * time.Millisecond
	censusInterval      = time.Second
	// A renewal costs Redis time for each process and each limiter. So a large fleet renews less often: once
	// in 100 ms for each process, or in 1 ms for each limiter of each process if that is longer.
	censusIntervalPerProcess, censusIntervalPerLease = 100 * time.Millisecond, time.Millisecond
	// So does a process that has sent nothing else for idleAfter.
	idleAfter, idleCensusInterval = time.Minute, 20 * time.Second
	// minCensusLease is how long a process that has died is still counted.
	minCensusLease = time.Minute
	// After an outage or a restart of Redis, the first process to return finds itself alone. So a lower count
	// is believed only once every process has had time to renew, and renewalSlack more.
	renewalSlack = 5 * time.Second

	censusTag = "fleet" // the same whatever Options.Partitions is
)

var censusSet = limits.NewSet(limits.Compile(limits.New(limits.Semaphore, limits.MaxN, 0), ""))

// A fleetSize is how many processes have a limiter of one name.
type fleetSize struct {
	others  atomic.Int64
	doubted time.Duration // the earliest that the counts can have been lower from; only the census touches it
}

func (f *fleetSize) size() int64 { return f.others.Load() + 1 }

// atLeast takes in a count that may have missed some processes.
func (f *fleetSize) atLeast(processes int64, now time.Duration) {
	if processes >= f.size() {
		f.others.Store(processes - 1)
		f.doubted = now
	}
}

// observe takes in a count. It believes a lower one if the counts have been lower for shrinkAfter.
func (f *fleetSize) observe(processes int64, now, shrinkAfter time.Duration) {
	if f.atLeast(processes, now); now-f.doubted >= shrinkAfter {
		f.others.Store(max(processes-1, 0))
		f.doubted = now
	}
}

// A census renews a Store's leases on a timer, for as long as the Store is open and has a limiter.
type census struct {
	store     *Store
	partition partition

	mu       sync.Mutex
	timer    *time.Timer // nil while a count is under way
	running  bool
	interval time.Duration

	// Only the goroutine that is counting touches these.
	interrupted bool            // the last count failed
	warned      map[string]bool // the other values of Options.Partitions that have been logged
	nextSurvey  time.Duration
	batches     int64         // how many the lanes had sent at the last count
	lastBusy    time.Duration // when that number last changed
}

// hurry has the next count made now, and the following ones soon.
func (c *census) hurry() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.interval = 0; !c.running || c.timer != nil && c.timer.Stop() {
		c.running, c.timer = true, time.AfterFunc(0, c.run)
	}
}

func (c *census) run() {
	c.mu.Lock()
	c.timer = nil
	c.mu.Unlock()

	s, backends := c.store, c.store.liveBackends()
	var err error
	if len(backends) > 0 && !s.closed() {
		if err = c.count(backends); err == nil && s.now() >= c.nextSurvey && s.survey() {
			c.nextSurvey = s.now() + surveyInterval
		}
	}

	slowest := slowestInterval(backends)
	if c.idle() {
		slowest = max(slowest, idleCensusInterval)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running = len(s.liveBackends()) > 0 && !s.closed() && !errors.Is(err, redis.ErrClosed); c.running {
		c.interval = min(max(2*c.interval, firstCensusInterval), slowest)
		c.timer = time.AfterFunc(c.interval, c.run)
	}
}

func (c *census) idle() bool {
	var batches int64
	for _, ln := range c.store.lanes {
		ln.mu.Lock()
		batches += ln.sent
		ln.mu.Unlock()
	}
	if batches != c.batches {
		c.batches, c.lastBusy = batches, c.store.now()
	}
	return c.store.now()-c.lastBusy > idleAfter
}

func slowestInterval(backends []*backend) time.Duration {
	var processes, leases time.Duration
	for _, b := range backends {
		size := time.Duration(b.fleet.size())
		processes, leases = max(processes, size), leases+size
	}
	return max(censusInterval, processes*censusIntervalPerProcess, leases*censusIntervalPerLease)
}

// count renews the leases, and tells each limiter how many processes have one of its name.
func (c *census) count(backends []*backend) error {
	slowest := slowestInterval(backends)
	lease, shrinkAfter := max(minCensusLease, renewalsPerLease*slowest), max(slowest, idleCensusInterval)+renewalSlack
	for some := range slices.Chunk(backends, maxReports) {
		replies, err := c.store.exchange(c.store.stopped, c.leaseBatch(some, 1, lease))
		if err != nil {
			c.interrupted = true
			return err
		}
		for i, b := range some {
			if c.interrupted {
				b.fleet.doubted = c.store.now()
			}
			var processes int64
			for l := range leasesIn(replies[i].value, censusSet.Limits[0]) {
				processes++
				c.checkPartitions(b.Name, l.holder)
			}
			b.fleet.observe(processes, c.store.now(), shrinkAfter)
		}
	}
	c.interrupted = false
	return nil
}

// leave stops the census, and gives up the leases.
func (c *census) leave() {
	c.mu.Lock()
	if c.timer != nil {
		c.timer.Stop()
	}
	c.mu.Unlock()
	for some := range slices.Chunk(c.store.liveBackends(), maxBatch) {
		_, _ = c.store.exchange(context.Background(), c.leaseBatch(some, 0, minCensusLease)) // failing that, they run out
	}
}

// leaseBatch returns a batch that holds so many slots for each limiter.
func (c *census) leaseBatch(backends []*backend, slots int64, lease time.Duration) *batch {
	var runs []*run
	for _, b := range backends {
		// Each limiter has a copy of its own, so two of one name in a process count as two processes. The
		// holder begins with Options.Partitions, so that a process set up otherwise is noticed.
		holder := strconv.Itoa(c.store.opts.Partitions) + "x" + b.holder
		o := &op{verb: settle, set: censusSet, holder: holder, marks: marks("").with(slots), lease: lease}
		runs = append(runs, loneRun(o, &c.partition, "processes:"+b.Name))
	}
	return new(batch).load(runs, false)
}

func (c *census) checkPartitions(limiter, holder string) {
	ours := strconv.Itoa(c.store.opts.Partitions)
	theirs, _, found := strings.Cut(holder, "x")
	if !found || theirs == ours || c.warned[theirs] {
		return
	}
	c.warned[theirs] = true
	c.store.log().Error("sluice: another process has a different Options.Partitions, so the two do not share their limits",
		"limiter", limiter, "here", ours, "there", theirs)
}
