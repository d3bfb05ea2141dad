package core

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/limits"
)

// A catalog is a limiter's policies, ready for use. Update replaces it whole.
type catalog struct {
	base  *plan
	plans map[string]*plan
	every *limits.Set // one limit of each shape, for Reset
	width int         // the most limits that a key has state for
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
	index                 int // of spec in the policy
	place, others, queued *limits.Set
}

func (c *catalog) find(name string) *plan {
	if c.plans != nil {
		if p, ok := c.plans[name]; ok {
			return p
		}
	}
	return c.base
}

func validatePlans(policy Policy, plans Plans) error {
	if err := policy.validate(); err != nil {
		return fmt.Errorf("Policy: %w", err) //nolint:staticcheck // starts with a field's name
	}
	for _, name := range slices.Sorted(maps.Keys(plans)) {
		if err := plans[name].validate(); err != nil {
			return fmt.Errorf("Plans[%q]: %w", name, err)
		}
	}
	return nil
}

// A namer gives each shape of limit its Usage.Name.
type namer struct {
	limiter string
	plain   string // the shape that goes by the limiter's name alone
}

// newNamer lets a policy's only enforced limit go by the limiter's name. The choice is made once, so
// that no name changes with an update.
func newNamer(limiter string, policy Policy) namer {
	enforced := slices.DeleteFunc(slices.Clone(policy), Limit.IsShadow)
	if len(enforced) == 1 {
		return namer{limiter, enforced[0].def.Shape()}
	}
	return namer{limiter: limiter}
}

func (n namer) name(l Limit) string {
	if shape := l.def.Shape(); shape != n.plain {
		return n.limiter + "-" + shape
	}
	return n.limiter
}

func newCatalog(names namer, local bool, policy Policy, plans Plans) *catalog {
	c := &catalog{}
	compiled := map[Limit]*limits.Spec{}
	shapes := map[string]*limits.Spec{}
	add := func(policy Policy) *plan {
		specs, stateful := make([]*limits.Spec, len(policy)), 0
		for i, l := range policy {
			if compiled[l] == nil {
				compiled[l] = limits.Compile(l.def, names.name(l))
			}
			if specs[i] = compiled[l]; l.def.Stateful() {
				shapes[specs[i].ID] = specs[i]
				stateful++
			}
		}
		c.width = max(c.width, stateful)
		only := specs[0]
		plain := local && len(specs) == 1 && only.Kind == limits.Token && !only.Shadow && !only.Queued()
		return &plan{slices.Clone(policy), limits.NewSet(specs...), newQueuePlan(specs), plain}
	}
	c.base = add(policy)
	if len(plans) > 0 {
		c.plans = make(map[string]*plan, len(plans))
	}
	for name, policy := range plans {
		c.plans[name] = add(policy)
	}
	c.every = limits.NewSet(slices.Collect(maps.Values(shapes))...)
	return c
}

func newQueuePlan(specs []*limits.Spec) *queuePlan {
	i := slices.IndexFunc(specs, (*limits.Spec).Queued)
	if i < 0 {
		return nil
	}
	return &queuePlan{
		spec:   specs[i],
		index:  i,
		place:  limits.NewSet(specs[i].Places()),
		others: limits.NewSet(slices.Concat(specs[:i], specs[i+1:])...),
		queued: limits.NewSet(specs[i]),
	}
}

// Update replaces the limiter's policies while it runs. Usage and held permits carry over to limits
// of the same shape, and waiting callers go by the new numbers. On an error nothing changes. With a
// [Store], each process must make the update itself.
func (l *Limiter) Update(policy Policy, plans Plans) error {
	if err := validatePlans(policy, plans); err != nil {
		return fmt.Errorf("sluice: Update: %w", err)
	}
	l.install(policy, plans)
	l.lines.wakeAll()
	return nil
}

func (l *Limiter) install(policy Policy, plans Plans) {
	c := newCatalog(l.names, l.ledger == nil, policy, plans)
	l.table.SetWidth(c.width)
	l.catalog.Store(c)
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
