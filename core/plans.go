package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/core/internal/limits"
)

// A catalog is a limiter's policies, ready for use. Update replaces it whole.
type catalog struct {
	base   *plan
	plans  map[string]*plan
	shapes map[string]*limits.Spec // one limit of each shape
	bare   string                  // the shape that goes by the limiter's name alone
}

// A plan is one policy, ready for use.
type plan struct {
	policy Policy
	all    *limits.Set
	queue  *queuePlan // nil if no limit has a queue
	plain  bool       // it is one enforced token bucket with no queue, in memory
}

// A queuePlan is a policy in the parts that a waiting caller takes one by one.
type queuePlan struct {
	spec                  *limits.Spec
	index                 int         // of spec in the policy
	place, others, queued *limits.Set // a semaphore's place is among the others
}

func (c *catalog) find(name string) *plan {
	if c.plans != nil {
		if p, ok := c.plans[name]; ok {
			return p
		}
	}
	return c.base
}

// stateful returns one limit of each shape that a key can have used.
func (c *catalog) stateful() *limits.Set {
	return limits.NewSet(slices.DeleteFunc(slices.Collect(maps.Values(c.shapes)), func(s *limits.Spec) bool { return !s.Stateful() })...)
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

// bareShape returns the shape of limit that goes by the limiter's name alone, or "". It is that of the
// policy's only enforced limit, unless that would rename a limit which an update keeps.
func bareShape(old *catalog, policy Policy, plans Plans) string {
	all := slices.Concat(append(slices.Collect(maps.Values(plans)), policy)...)
	if slices.ContainsFunc(all, func(l Limit) bool { return l.def.Shape() == old.bare }) {
		return old.bare
	}
	enforced := slices.DeleteFunc(slices.Clone(policy), Limit.IsShadow)
	if len(enforced) != 1 || old.shapes[enforced[0].def.Shape()] != nil {
		return ""
	}
	return enforced[0].def.Shape()
}

func (c *catalog) usageName(limiter string, l Limit) string {
	if shape := l.def.Shape(); shape != c.bare {
		return limiter + "-" + shape
	}
	return limiter
}

func newCatalog(name string, local bool, old *catalog, policy Policy, plans Plans) *catalog {
	c := &catalog{bare: bareShape(old, policy, plans), shapes: map[string]*limits.Spec{}}
	compiled := map[Limit]*limits.Spec{}
	add := func(policy Policy) *plan {
		specs := make([]*limits.Spec, len(policy))
		for i, l := range policy {
			if compiled[l] == nil {
				compiled[l] = limits.Compile(l.def, c.usageName(name, l))
			}
			specs[i], c.shapes[l.def.Shape()] = compiled[l], compiled[l]
		}
		return newPlan(policy, specs, local)
	}
	c.base = add(policy)
	if len(plans) > 0 {
		c.plans = make(map[string]*plan, len(plans))
	}
	for name, policy := range plans {
		c.plans[name] = add(policy)
	}
	return c
}

func newPlan(policy Policy, specs []*limits.Spec, local bool) *plan {
	p := &plan{policy: slices.Clone(policy)}
	if i := slices.IndexFunc(specs, (*limits.Spec).Queued); i >= 0 {
		queued := specs[i]
		p.queue = &queuePlan{spec: queued, index: i, queued: limits.NewSet(queued), place: limits.NewSet(queued.Places())}
		if queued.Kind == limits.Semaphore {
			specs, p.queue.place = append(specs, queued.Places()), limits.NewSet()
		}
		p.queue.others = limits.NewSet(slices.Concat(specs[:i], specs[i+1:])...)
	}
	p.all = limits.NewSet(specs...)
	p.plain = local && p.queue == nil && len(specs) == 1 && specs[0].Kind == limits.Token && !specs[0].Shadow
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
	l.lines.wakeAll()
	return nil
}

func (l *Limiter) install(policy Policy, plans Plans) {
	l.updating.Lock()
	defer l.updating.Unlock()
	l.catalog.Store(newCatalog(l.name, l.ledger == nil, cmp.Or(l.catalog.Load(), &catalog{}), policy, plans))
}

// Policies returns copies of what [New] or [Limiter.Update] was last given.
func (l *Limiter) Policies() (Policy, Plans) {
	c := l.catalog.Load()
	plans := make(Plans, len(c.plans))
	for name, p := range c.plans {
		plans[name] = slices.Clone(p.policy)
	}
	return slices.Clone(c.base.policy), plans
}
