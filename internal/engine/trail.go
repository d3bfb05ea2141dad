package engine

import (
	"slices"

	"github.com/sluice/sluice/core"
)

// A Trail lists what the middleware that a request is now inside has charged it. A framework that can
// route one request twice keeps a Trail for it, so that the second pass does not repeat a charge of the
// first, or wait for the slot that the first holds.
type Trail struct {
	charges []charge
	route   string // of the present pass
}

type charge struct {
	by               *charger
	key, plan, route string
	cost             int
}

// A charger stands for one rule. Rules with equal chargers can make the same charge.
type charger struct {
	limiter     *core.Limiter
	provisional bool
	policy      *byte // tells apart rules that have a Policy, whose charges cannot be compared
}

// Enter begins one middleware's part of the trail. The result is for Leave.
func (t *Trail) Enter(route string) (mark int) {
	t.route = route
	return len(t.charges)
}

// Leave forgets what has been charged since the Enter that returned the mark.
func (t *Trail) Leave(mark int) {
	for i := mark; i < len(t.charges); i++ {
		t.charges[i].key, t.charges[i].plan = "", "" // they can be parts of a huge header
	}
	t.charges = t.charges[:min(mark, len(t.charges))]
}

// repeats reports whether an earlier pass made the same charge, and otherwise adds it to the trail. Two
// rules of one pass both charge, as they do without a Trail.
func (t *Trail) repeats(by *charger, key, plan string, cost int) bool {
	n := len(t.charges)
	for i := range n {
		c := &t.charges[i]
		if *c.by == *by && c.key == key && c.plan == plan && c.cost == cost && (c.by == by || c.route != t.route) {
			return true
		}
	}
	t.charges = slices.Grow(t.charges, 1)[:n+1]
	c := &t.charges[n] // filled in place, which is quicker than a copy
	c.by, c.key, c.plan, c.route, c.cost = by, key, plan, t.route, cost
	return false
}
