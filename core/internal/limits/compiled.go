package limits

import (
	"fmt"
	"hash/maphash"
	"math/bits"
	"time"
	"unique"
)

// A Compiled is a valid limit, with all that can be worked out before any request. It never changes.
type Compiled struct {
	// The fields that every request reads come first, so that they share few cache lines.
	Params
	// Salt is a hash of StateID, valid within this process.
	Salt uint64

	perToken, whenEmpty Span  // buckets: the backlog that one token adds, and that of an empty bucket
	period              int64 // buckets: the time that N tokens take to come back
	capacity            int64 // Params.Capacity

	Name   string // the Usage.Name that users see
	Hidden bool   // it is a QueueSemaphore, a ban or Unsettled, which users never see

	// StateID is the name that a key's State is stored under. Limits of one shape have the same, which
	// is how usage carries over when the numbers change.
	StateID string
	// Pool names the limits whose keys count against one MaxKeys, and compete for it. It is the StateID,
	// except in an Uncapped, which has that of its bucket, and after PoolByMagnitude.
	Pool string

	fractionScale float64 // turns a backlog or a count into a fraction of the capacity
}

var saltSeed = maphash.MakeSeed()

// Compile prepares a limit that has passed Validate.
func Compile(p Params, name string) *Compiled { return compile(p, name, p.Shape()) }

// QueueSemaphore returns the hidden semaphore that bounds the limit's queue. If the limit is a rate, a
// caller holds one of its slots while it waits. If the limit is a semaphore, every caller holds one
// from arrival to release: counting only waiters would refuse a caller that fits, in the moment
// between a permit's release and a waiter taking its slot.
func (c *Compiled) QueueSemaphore() *Compiled {
	slots := c.Queue
	if c.HoldsSlots() {
		slots = min(slots+c.N, MaxN)
	}
	limit := compile(New(Semaphore, slots, 0), c.Name, c.StateID+"-queue")
	limit.Hidden, limit.Pool = true, c.Pool+"-queue"
	return limit
}

func compile(p Params, name, id string) *Compiled {
	c := new(Compiled)
	c.init(p, name, id)
	return c
}

// Init is Compile in place, for a caller that keeps the limit inside something larger.
func (c *Compiled) Init(p Params, name string) { c.init(p, intern(name), intern(p.Shape())) }

// intern lets the many limits of one shape share their texts, which then stay in the processor's cache.
func intern(text string) string { return unique.Make(text).Value() }

func (c *Compiled) init(p Params, name, id string) {
	*c = Compiled{Params: p, Name: name, StateID: id, Pool: id, Salt: maphash.String(saltSeed, id), capacity: p.Capacity()}
	c.fractionScale = 1 / float64(c.capacity)
	if p.IsBucket() {
		c.period = int64(p.Per)
		if p.Paces() {
			// Round up, so that the interval between requests is a whole number of nanoseconds.
			c.period = (c.period + p.N - 1) / p.N * p.N
		}
		c.perToken, c.whenEmpty = c.timeFor(1), c.timeFor(c.capacity)
		c.fractionScale = 1 / float64(c.whenEmpty.Ns)
	}
}

// PoolByMagnitude puts a new limit in one Pool with all of its kind whose period is about as long. So
// there are few pools, however many shapes requests bring.
func (c *Compiled) PoolByMagnitude() {
	c.Pool = intern(fmt.Sprint(c.Kind, "~", bits.Len64(uint64(c.Per)), c.Shadow))
}

// UncappedSalt is the Salt of Uncapped.
func (c *Compiled) UncappedSalt() uint64 {
	return maphash.Comparable(saltSeed, [3]uint64{c.Salt, uint64(c.N), uint64(c.capacity)})
}

// Uncapped returns this bucket again, with a Salt that depends on its numbers too. When a key moves to a
// smaller bucket, which caps its usage, the usage from before is stored under that in case the key comes
// back.
func (c *Compiled) Uncapped() *Compiled {
	uncapped := *c
	uncapped.Salt = c.UncappedSalt()
	return &uncapped
}

// A Set is limits that are decided together: all pass, or none is charged.
type Set struct {
	// Limits has the visible ones first, and then any of: a queue's semaphore, bans, and Unsettled.
	Limits       []*Compiled
	Visible      int  // how many are not hidden
	HasSemaphore bool // one of them is a semaphore
	HasShadow    bool // one of them is a shadow limit
	HasBan       bool // one of them can start a ban, or keeps one
	HasWarning   bool // one of them warns

	enforcesOwnBan bool // one of them can start a ban, and is no shadow
}

// NewSet returns the set of the given limits.
func NewSet(members ...*Compiled) *Set {
	set := &Set{Limits: members}
	for _, c := range members {
		set.HasSemaphore = set.HasSemaphore || c.HoldsSlots()
		set.HasShadow = set.HasShadow || c.Shadow
		set.HasBan = set.HasBan || c.Bans || c.IsBan()
		set.HasWarning = set.HasWarning || c.Warns
		set.enforcesOwnBan = set.enforcesOwnBan || c.Bans && !c.Shadow
		if !c.Hidden {
			set.Visible++
		}
	}
	return set
}

// semaphoreWait is the retry time given for a full semaphore, whose true wait nobody knows.
const semaphoreWait = int64(time.Second)
