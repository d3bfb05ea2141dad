package core

import (
	"slices"

	"github.com/sluice/sluice/core/internal/shed"
)

// A Permit lets one piece of work go ahead. It belongs to one goroutine at a time and must not be
// copied. The zero Permit does nothing.
type Permit struct {
	_ noCopy
	decision
	limiter *Limiter        // nil once released
	queued  *queuedDecision // nil unless the caller waited in a wait queue
	slot    *shed.Slot      // set in a Shedder's permit, which has no other field
	origin  *origin         // nil unless a limit warns
	delta   int64           // the cost given to SetCost, minus what was charged
	freed   bool            // the semaphore slots have been given back
}

// A queuedDecision is the decision of the limit that a caller waited for. Such a caller is charged in
// two steps (see queue.go), and the Permit's own decision covers only the policy's other limits.
type queuedDecision struct {
	decision
	index int // of the limit in the policy
}

// noCopy makes go vet report a copied Permit, which could be released twice.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

// Cost returns what the permit was charged when it was acquired.
func (p *Permit) Cost() int { return int(p.cost) }

// SetCost gives the true cost, once it is known, for Release to settle. 0 refunds the request. More
// than was charged may leave the key in debt. A negative cost is ignored.
//
// A refund never credits a later window, never lifts a bucket above its burst, and does not apply to
// a leaky bucket.
func (p *Permit) SetCost(n int) {
	if n >= 0 {
		p.delta = int64(n) - p.cost
	}
}

// Release frees the permit's slots and settles its cost. A second call does nothing.
func (p *Permit) Release() {
	if p.slot != nil {
		p.slot.Release()
		p.slot = nil
	}
	switch {
	case p.limiter == nil:
	case p.delta > 0 && p.origin != nil:
		p.settleAndWarn(p.delta)
	case p.delta != 0 || p.set.HasSemaphore || p.queued != nil:
		p.settle(p.delta)
	}
	p.limiter = nil
}

// ReleaseSlots frees the permit's slots early, for work that goes on but no longer weighs on the
// server, such as a stream. The cost stays open until Release, but no provisional request waits for it.
func (p *Permit) ReleaseSlots() {
	if p.slot != nil {
		p.slot.Detach()
		p.slot = nil
	}
	if p.limiter != nil {
		p.settle(0)
	}
}

// settle adds delta to the permit's charge, and frees its slots the first time that it is called.
func (p *Permit) settle(delta int64) {
	if p.queued != nil { // first, because the other decision says that a provisional charge is settled
		p.limiter.settle(&p.queued.decision, delta, !p.freed)
	}
	p.limiter.settle(&p.decision, delta, !p.freed)
	p.freed = true
}

// Usage returns the key's use of its tightest limit, as this request left it: the enforced limit with
// the least remaining.
func (p *Permit) Usage() Usage {
	var room [inlineLimits]Usage
	usages := p.AppendUsages(room[:0])
	if len(usages) == 0 {
		return Usage{}
	}
	return slices.MinFunc(usages, compareTightness)
}

// Usages returns the key's use of every limit, in the policy's order.
func (p *Permit) Usages() []Usage { return p.AppendUsages(nil) }

// AppendUsages appends [Permit.Usages] to dst, and so need not allocate.
func (p *Permit) AppendUsages(dst []Usage) []Usage {
	if p.set == nil {
		return dst
	}
	start := len(dst)
	dst = p.appendUsages(dst)
	if p.queued != nil {
		dst = slices.Insert(dst, start+p.queued.index, p.queued.usage(0))
	}
	return dst
}
