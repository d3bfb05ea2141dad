package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ops/internal/roster"
)

// An outcome is what would become of a client's next request. A greater one is worse.
type outcome int

const (
	passes outcome = iota
	queues
	refusedInShadow
	refusedIfCostly // some rules charge more than remains
	refused
)

// Label is the outcome as the page words it.
func (o outcome) Label() string {
	return [...]string{"passes", "must queue", "would be refused", "costly requests refused", "refused"}[o]
}

// Tone is the outcome's colour.
func (o outcome) Tone() tone { return [...]tone{good, warn, shadow, warn, bad}[o] }

// A reading is how one key stands with one limiter.
type reading struct {
	Limiter string
	Key     string // the limiter's
	Client  client
	Rules   []ruleStatus
	// Everyone reports that all clients share the key.
	Everyone bool
	basis
	Plans []planReading // one for each candidate; none if Err is set
	Err   error
	Last  *refusedClient // its refusals here, if Refusals has any
}

// A planReading is a key's usage against one policy.
type planReading struct {
	Title  string
	Limits []limitReading
}

// A limitReading is a key's usage against one limit.
type limitReading struct {
	core.Usage
	Outcome outcome
}

// read looks at a key, and charges nothing. The context's deadline is for Config.Terms alone: a store has its own.
func (h *handler) read(ctx context.Context, name string, l roster.Limiter, key string, clients []refusedClient) reading {
	r := reading{Limiter: name, Key: key, Client: clientOf(key), Rules: rulesOf(l), Everyone: l.KeyedBy == byEveryone}
	if i := slices.IndexFunc(clients, func(c refusedClient) bool {
		return c.Limiter == l.Limiter.Name() && !c.Shed && c.limiterKey == key
	}); i >= 0 && !l.HasNamesake {
		r.Last = &clients[i]
	}
	r.basis = h.basisFor(ctx, name, l.Limiter, key, r.Last)

	costs := []int{1}
	if len(r.Rules) > 0 {
		costs = nil
		for _, rule := range r.Rules {
			costs = append(costs, rule.Cost)
		}
	}
	for _, terms := range r.candidates {
		usages, err := l.Limiter.Peek(context.WithoutCancel(ctx), core.Request{Key: key, Plan: terms.Plan, Policy: terms.Policy, Cost: slices.Min(costs)})
		if err != nil {
			r.Plans, r.Err = nil, err
			break
		}
		plan := planReading{Title: terms.title(l.Limiter)}
		for _, u := range usages {
			plan.Limits = append(plan.Limits, limitReading{u, outcomeOf(u, slices.Max(costs))})
		}
		r.Plans = append(r.Plans, plan)
	}
	return r
}

// outcomeOf judges a Peek that was made at the lowest cost.
func outcomeOf(u core.Usage, highestCost int) outcome {
	// A leaky bucket's Peek has already allowed for its queue.
	mayQueue := u.Limit.QueueSize() > 0 && u.Limit.Kind() != "leaky" && u.BannedFor == 0
	switch {
	case u.Exceeded && u.Limit.IsShadow():
		return refusedInShadow
	case u.Exceeded && mayQueue:
		return queues
	case u.Exceeded:
		return refused
	case u.Limit.Period() > 0 && u.Remaining < highestCost && highestCost > 1 && !u.Limit.IsShadow() && u.Limit.QueueSize() == 0:
		return refusedIfCostly
	default:
		return passes
	}
}

func isRecorded(u core.Usage) bool { return u.Used > 0 || u.BannedFor > 0 }

// CountsSlots reports whether the limit is a semaphore, whose wait nobody knows and which a reset leaves alone.
func (l limitReading) CountsSlots() bool { return l.Limit.Kind() == "concurrent" }

// Never reports whether the limit refuses, and waiting cannot help.
func (l limitReading) Never() bool { return l.Exceeded && l.Wait == 0 && !l.CountsSlots() }

// Percent is how much of the limit is used, up to 100.
func (l limitReading) Percent() float64 {
	return min(100, 100*float64(l.Used)/float64(max(l.Limit.Capacity(), 1)))
}

// Tone is the outcome's colour, or a warning's if the limit passes but is nearly used up.
func (l limitReading) Tone() tone {
	if l.Outcome == passes && l.Percent() >= 90 {
		return warn
	}
	return l.Outcome.Tone()
}

// wait orders the limits that refuse by how long they will.
func (l limitReading) wait() time.Duration {
	switch {
	case l.Never():
		return 1<<63 - 1
	case l.CountsSlots() && l.BannedFor == 0:
		return 0
	default:
		return l.Wait
	}
}

func compareLimits(a, b limitReading) int {
	return cmp.Or(cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(a.wait(), b.wait()))
}

// deciding returns the limit that decides the next request: on the plan where the client is best off, and on the
// one where it is worst off. The two are the same if its plan is known.
func (r reading) deciding() (best, worst limitReading) {
	var byPlan []limitReading
	for _, plan := range r.Plans {
		byPlan = append(byPlan, slices.MaxFunc(plan.Limits, compareLimits))
	}
	if len(byPlan) == 0 {
		return best, worst
	}
	return slices.MinFunc(byPlan, compareLimits), slices.MaxFunc(byPlan, compareLimits)
}

// certain returns the outcome that the client gets at best.
func (r reading) certain() outcome {
	if r.Incomplete && len(r.candidates[0].Policy) == 0 { // a policy of its own would replace every plan
		return passes
	}
	best, _ := r.deciding()
	return best.Outcome
}

// possible returns the outcome that the client gets at worst.
func (r reading) possible() outcome {
	_, worst := r.deciding()
	return worst.Outcome
}

// refusedNow reports whether the key was refused in the last few seconds, however it stands at this instant.
func (r reading) refusedNow() bool { return r.Last != nil && r.Last.Now && !r.Last.Shadow }

func (r reading) anyLimit(test func(limitReading) bool) bool {
	return slices.ContainsFunc(r.Plans, func(p planReading) bool { return slices.ContainsFunc(p.Limits, test) })
}

func (r reading) recorded() bool {
	return r.anyLimit(func(l limitReading) bool { return isRecorded(l.Usage) })
}

// Local reports that the figures are this process's copy, because the store did not answer.
func (r reading) Local() bool { return r.anyLimit(func(l limitReading) bool { return l.Local }) }

// Resettable reports whether a reset would change anything that the reading shows.
func (r reading) Resettable() bool {
	return r.anyLimit(func(l limitReading) bool { return l.Used > 0 && !l.CountsSlots() || l.BannedFor > 0 })
}

// Banned reports whether the key is under a ban that is enforced.
func (r reading) Banned() bool {
	return r.anyLimit(func(l limitReading) bool { return l.BannedFor > 0 && !l.Limit.IsShadow() })
}

// Badge sums the reading up in a word or two.
func (r reading) Badge() badge {
	switch {
	case r.Err != nil:
		return badge{warn, "unknown"}
	case r.Banned() && r.certain() == refused:
		return badge{bad, "banned"}
	case r.certain() != refused && r.refusedNow():
		return badge{warn, "refused off and on"}
	case r.certain() != r.possible():
		return badge{warn, "depends on its plan"}
	case r.Incomplete && r.certain() != refused:
		return badge{quiet, "not certain"}
	default:
		return badge{r.certain().Tone(), r.certain().Label()}
	}
}

type badge struct {
	Tone  tone
	Label string
}

// Caveat says what "no usage recorded" leaves out, or "".
func (r reading) Caveat() string {
	switch _, worst := r.deciding(); {
	case r.Incomplete:
		return "under the policies that are known"
	case worst.Outcome == refused:
		return "but one of its plans refuses every request"
	case len(r.Plans) == 1 && worst.Limit.Kind() == "unlimited":
		return "unlimited, so nothing is counted"
	default:
		return ""
	}
}
