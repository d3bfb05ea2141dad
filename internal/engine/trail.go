package engine

import "github.com/sluice/sluice/core"

// A Trail lists what the middleware that a request is now inside has charged it. A framework that can
// route one request twice keeps a Trail for it, so that the second pass does not repeat a charge of the
// first, or wait for the slot that the first holds.
type Trail struct {
	charges []charge
	route   string // of the present pass
}

type charge struct {
	terms
	rule  any
	route string
}

// terms are what makes two charges the same.
type terms struct {
	limiter     *core.Limiter
	key, plan   string
	cost        int
	provisional bool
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
func (t *Trail) repeats(rule any, limiter *core.Limiter, req *core.Request) bool {
	next := terms{limiter, req.Key, req.Plan, req.Cost, req.Provisional}
	for i := range t.charges {
		if earlier := &t.charges[i]; earlier.terms == next && (earlier.rule == rule || earlier.route != t.route) {
			return true
		}
	}
	t.charges = append(t.charges, charge{next, rule, t.route})
	return false
}
