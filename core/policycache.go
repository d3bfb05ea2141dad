package core

import (
	"fmt"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
)

// This file compiles the policies that come with requests, once each. Equal policies get one plan, which
// is also what lets their requests share a batch in a Store. The cache holds no usage, so dropping it
// loses only time.

const (
	minCachedPolicies = 1 << 10
	maxCachedPolicies = 1 << 16
	minCacheSlots     = 16
)

// A policyCache is an open-addressing hash table that is read without a lock. It doubles when it is half
// full, and starts again empty when it has reached its bound.
type policyCache struct {
	slots atomic.Pointer[[]cacheSlot]
	bound int

	mu    sync.Mutex // held to add
	count int
}

type cacheSlot struct {
	hash atomic.Uint64 // 0 if the slot is empty; set after plan
	plan atomic.Pointer[cachedPlan]
}

// A cachedPlan keeps what a request reads of its plan side by side. With thousands of policies few are in
// the processor's cache, and each pointer that leads elsewhere costs as much as a whole decision.
type cachedPlan struct {
	plan
	set    limits.Set
	limits [inlineLimits]*limits.Compiled
	first  limits.Compiled
}

// requestedPlan returns the plan for a Request.Policy, of which it keeps no part.
func (cp *compiledPlans) requestedPlan(policy Policy) (*plan, error) {
	hash := hashPolicy(policy)
	if cached := cp.requested.find(hash, policy); cached != nil {
		return &cached.plan, nil
	}
	if err := policy.validate(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadPolicy, err)
	}
	return &cp.requested.add(hash, policy, cp.compileRequested(policy)).plan, nil
}

func (cp *compiledPlans) compileRequested(policy Policy) *cachedPlan {
	c := new(cachedPlan)
	lims := c.limits[:0]
	for i, l := range policy {
		lim := &c.first
		if i > 0 {
			lim = new(limits.Compiled)
		}
		if lim.Init(l.params, cp.usageName(l)); !cp.shapes[lim.StateID] {
			lim.PoolByMagnitude()
		}
		lims = append(lims, lim)
	}
	c.plan = cp.newPlan(policy, lims)
	c.set, c.all = *c.all, &c.set
	return c
}

func (pc *policyCache) find(hash uint64, policy Policy) *cachedPlan {
	p := pc.slots.Load()
	if p == nil {
		return nil
	}
	for slots, i := *p, hash>>1; ; i++ {
		switch slot := &slots[i&uint64(len(slots)-1)]; slot.hash.Load() {
		case hash:
			if cached := slot.plan.Load(); cached.isFor(policy) {
				return cached
			}
		case 0:
			return nil
		}
	}
}

// add caches a plan and returns it, or the one that another request has added meanwhile.
func (pc *policyCache) add(hash uint64, policy Policy, compiled *cachedPlan) *cachedPlan {
	pc.mu.Lock()
	defer pc.mu.Unlock()
	if cached := pc.find(hash, policy); cached != nil {
		return cached
	}
	if pc.count == 0 || pc.count >= pc.bound {
		pc.count = 0
		pc.slots.Store(new(make([]cacheSlot, minCacheSlots)))
	}
	if old := *pc.slots.Load(); 2*pc.count >= len(old) {
		doubled := make([]cacheSlot, 2*len(old))
		for i := range old {
			if cached := old[i].plan.Load(); cached != nil {
				fillSlot(doubled, old[i].hash.Load(), cached)
			}
		}
		pc.slots.Store(&doubled)
	}
	fillSlot(*pc.slots.Load(), hash, compiled)
	pc.count++
	return compiled
}

func fillSlot(slots []cacheSlot, hash uint64, cached *cachedPlan) {
	for i := hash >> 1; ; i++ {
		if slot := &slots[i&uint64(len(slots)-1)]; slot.hash.Load() == 0 {
			slot.plan.Store(cached)
			slot.hash.Store(hash)
			return
		}
	}
}

// isFor reports whether the plan was compiled from an equal policy.
func (c *cachedPlan) isFor(policy Policy) bool {
	if c.set.Visible != len(policy) || !c.first.Equal(&policy[0].params) {
		return false
	}
	for i := 1; i < len(policy); i++ {
		if !c.set.Limits[i].Equal(&policy[i].params) {
			return false
		}
	}
	return true
}

var (
	policySeed = rand.Uint64()
	zoneSeed   = maphash.MakeSeed()
)

// hashPolicy returns a hash that is never 0. It is by hand because maphash.Comparable takes longer over a
// Limit than a decision does, and would tell apart two loads of one time zone.
func hashPolicy(policy Policy) uint64 {
	mix := func(a, b uint64) uint64 {
		hi, lo := bits.Mul64(a^policySeed, b^0x9e3779b97f4a7c15)
		return hi ^ lo
	}
	var hash uint64
	for i := range policy {
		p := &policy[i].params
		rest := uint64(p.Queue)<<16 ^ uint64(p.Day)<<8 ^ uint64(p.Kind) ^ uint64(p.WarnShare)<<40
		hash = mix(hash+uint64(p.N), uint64(p.Per)) + mix(uint64(p.Burst), rest)
		if p.Bans {
			hash = mix(hash+uint64(p.FirstBan), uint64(p.LongestBan))
		}
		if p.Loc != nil && p.Loc != time.UTC {
			hash += maphash.String(zoneSeed, p.Loc.String())
		}
	}
	return mix(hash, policySeed) | 1
}
