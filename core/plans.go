package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
)

// This file compiles a limiter's policies into the form that requests use, names their limits, and
// swaps them on Update. A limit's shape, which decides what usage carries over, is everything about it
// but its numbers: see limits.Params.Shape.

// compiledPlans holds all of a limiter's policies. Apart from its cache it never changes, so requests
// read it without a lock; Update replaces it whole.
type compiledPlans struct {
	fallback   *plan            // from Config.Policy
	byName     map[string]*plan // from Config.Plans; nil if there are none
	shapes     map[string]bool  // of their limits
	unsuffixed string           // see unsuffixedShape
	queues     bool             // see Revision.Queues
	longestBan time.Duration    // of any enforced limit; 0 if none has a ban

	name      string      // the limiter's
	local     bool        // it has no Store
	requested policyCache // the plans for Request.Policy
}

// A plan is one compiled policy.
type plan struct {
	all      *limits.Set
	queue    *queuePlan // nil if no limit has a queue
	fastPath bool       // memory.Table.TakeTokens can decide it: one token bucket, and no Store

	reports bool // an admitted request may have something to tell Observe: see Permit.report

	provisional *plan // see provisionalPlan
}

// policy returns what the plan was compiled from.
func (p *plan) policy() Policy {
	policy := make(Policy, p.all.Visible)
	for i := range policy {
		policy[i].params = p.all.Limits[i].Params
	}
	return policy
}

// A queuePlan splits a policy that has a queue into the sets that a waiting caller takes one after
// another: see queue.go.
type queuePlan struct {
	limit *limits.Compiled // the one that has the queue
	index int              // of that limit in the policy

	// queueSlot is the hidden semaphore that bounds the queue. If limit is itself a semaphore, the
	// permit keeps its queue slot until Release, so that semaphore is in others and this set is empty.
	queueSlot *limits.Set
	others    *limits.Set // the policy without limit, and without bans: a waiter came before any
	queued    *limits.Set // limit alone
}

// find returns the named plan, or the fallback if there is no such plan.
func (cp *compiledPlans) find(name string) *plan {
	if cp.byName != nil {
		if p, ok := cp.byName[name]; ok {
			return p
		}
	}
	return cp.fallback
}

// planFor returns the plan that decides the request. It fails only on a bad Request.Policy.
func (cp *compiledPlans) planFor(req *Request) (*plan, error) {
	if len(req.Policy) > 0 {
		return cp.requestedPlan(req.Policy)
	}
	return cp.find(req.Plan), nil
}

func validatePlans(policy Policy, plans Plans) error {
	if err := policy.validate(); err != nil {
		return fmt.Errorf("Policy: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(plans)) {
		if err := plans[name].validate(); err != nil {
			return fmt.Errorf("Plans[%q]: %w", name, err)
		}
	}
	return nil
}

// unsuffixedShape returns the shape whose Usage.Name is just the limiter's name, "api" and not
// "api-token-1s": that of the default policy's only enforced limit, or "" if it has several. Earlier
// policies play no part, so a process that was updated and one that was restarted send the same names.
func unsuffixedShape(policy Policy) string {
	enforced := slices.DeleteFunc(slices.Clone(policy), Limit.IsShadow)
	if len(enforced) != 1 {
		return ""
	}
	return enforced[0].params.Shape()
}

// usageName returns the Usage.Name of a limit.
func (cp *compiledPlans) usageName(l Limit) string {
	if shape := l.params.Shape(); shape != cp.unsuffixed {
		return cp.name + "-" + shape
	}
	return cp.name
}

// compilePlans compiles policies that have been validated. local says that the limiter has no Store.
// Equal limits share one limits.Compiled, which the memory table compares by pointer to see whether a
// key's numbers have changed.
func compilePlans(name string, local bool, policy Policy, plans Plans) *compiledPlans {
	cp := &compiledPlans{name: name, local: local, unsuffixed: unsuffixedShape(policy), shapes: map[string]bool{}}
	cp.longestBan = policy.longestBan(false)
	for _, policy := range plans {
		cp.longestBan = max(cp.longestBan, policy.longestBan(false))
	}
	compiled := map[Limit]*limits.Compiled{}
	add := func(policy Policy) *plan {
		lims := make([]*limits.Compiled, len(policy))
		for i, l := range policy {
			if compiled[l] == nil {
				compiled[l] = limits.Compile(l.params, cp.usageName(l))
			}
			lims[i], cp.shapes[compiled[l].StateID] = compiled[l], true
			cp.queues = cp.queues || !l.IsShadow() && (l.params.Queued() || l.params.Paces())
		}
		return new(cp.newPlan(policy, lims))
	}
	cp.fallback = add(policy)
	if len(plans) > 0 {
		cp.byName = make(map[string]*plan, len(plans))
	}
	for name, policy := range plans {
		cp.byName[name] = add(policy)
	}
	return cp
}

// newPlan returns the plan for a policy, given its compiled limits.
func (cp *compiledPlans) newPlan(policy Policy, lims []*limits.Compiled) (p plan) {
	if i := slices.IndexFunc(lims, (*limits.Compiled).Queued); i >= 0 {
		queued, slots := lims[i], lims[i].QueueSemaphore()
		p.queue = &queuePlan{limit: queued, index: i, queued: limits.NewSet(queued), queueSlot: limits.NewSet(slots)}
		if queued.HoldsSlots() {
			lims, p.queue.queueSlot = append(lims, slots), limits.NewSet()
		}
		p.queue.others = limits.NewSet(slices.Concat(lims[:i], lims[i+1:])...)
	}
	p.all = limits.NewSet(cp.appendBans(lims, policy)...)
	p.fastPath = cp.local && len(p.all.Limits) == 1 && lims[0].CanTakeTokens()
	p.reports = p.all.HasShadow || p.all.HasWarning
	p.provisional = provisionalPlan(&p)
	return p
}

// Update replaces the limiter's policies while it runs. Usage and held permits carry over to limits
// of the same shape. A waiting caller goes by the new numbers of the limit that it waits for, unless
// that is a leaky bucket, whose slots stay as booked. On an error nothing changes. With a [Store], each
// process must make the update itself.
func (l *Limiter) Update(policy Policy, plans Plans) error {
	if err := validatePlans(policy, plans); err != nil {
		return fmt.Errorf("sluice: Update: %w", err)
	}
	l.install(policy, plans)
	l.queues.wakeAll()
	return nil
}

func (l *Limiter) install(policy Policy, plans Plans) {
	cp := compilePlans(l.name, l.inMemory(), policy, plans)
	cp.requested.bound = min(max(l.maxKeys, minCachedPolicies), maxCachedPolicies)
	l.plans.Store(cp)
}

// Policies returns copies of what [New] or [Limiter.Update] was last given.
func (l *Limiter) Policies() (Policy, Plans) {
	cp := l.plans.Load()
	plans := make(Plans, len(cp.byName))
	for name, p := range cp.byName {
		plans[name] = p.policy()
	}
	return cp.fallback.policy(), plans
}
