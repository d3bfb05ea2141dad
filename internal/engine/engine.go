// Package engine is the rate-limiting middleware, written once for every framework. For each request it
// finds the rules that apply and their keys, acquires their permits, and settles them afterwards. An
// adapter, such as package ginlimit, only translates between its framework and the engine.
//
// Throughout, C is the framework's context and H its kind of refusal handler. Constructors run at
// start-up and panic on bad input; nothing panics per request.
package engine

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/clientip"
	"github.com/sluice/sluice/internal/respond"
)

// An Engine applies the rules of one middleware. It is safe for concurrent use.
type Engine[C, H any] struct {
	rules    []*rule[C, H]
	follower *follower[C, H] // in place of rules, for an engine made by From
}

// New returns the engine for the rules.
func New[C, H any](rules ...sluice.Rule[C, H]) *Engine[C, H] {
	if len(rules) == 0 {
		panic(errors.New("sluice: New needs at least one Rule"))
	}
	e, peer := &Engine[C, H]{}, new(clientip.Resolver)
	for i, r := range rules {
		if err := validate(&r); err != nil {
			panic(fmt.Errorf("sluice: rule %d: %w", i+1, err))
		}
		r.Methods = slices.Clone(r.Methods)
		e.rules = append(e.rules, newRule(r, peer, &respond.Reporter{Style: r.Headers, Twin: twins(rules[:i], r.Limiter)}))
	}
	return e
}

// twins counts the earlier rules whose limiter has the same name as this one.
func twins[C, H any](earlier []sluice.Rule[C, H], limiter *core.Limiter) (n int) {
	for _, r := range earlier {
		if r.Limiter != limiter && r.Limiter.Name() == limiter.Name() {
			n++
		}
	}
	return n
}

// PerIP returns the rule that gives each client address the limit.
func PerIP[C, H any](l core.Limit, client func(C) string) sluice.Rule[C, H] {
	return sluice.Rule[C, H]{Limiter: core.MustNew(core.Config{Name: "ip", Policy: core.Policy{l}}), Client: client}
}

// MayReadRoute reports whether a rule has a function that might ask for the request's route.
func (e *Engine[C, H]) MayReadRoute() bool {
	return e.follower != nil || slices.ContainsFunc(e.rules, func(r *rule[C, H]) bool {
		return r.Key != nil && !r.keyIsAddress || r.Skip != nil || r.Plan != nil || r.Policy != nil || r.Cost != nil || r.OnAdmitted != nil
	})
}

// Admit acquires a permit from each rule that applies, and sets the response's headers. If the Refusal
// has an Err, the handler must not run. The caller defers permits.Release beforehand.
func (e *Engine[C, H]) Admit(c C, r *http.Request, header http.Header, permits *Permits[C]) respond.Refusal[H] {
	if e.follower != nil {
		return e.follower.admit(c, r, header, permits)
	}
	rules := e.rules
	for _, earlier := range rules[:len(rules)-1] {
		if earlier.Limiter.Revision().Queues() { // asked for each request, because an update can add a queue
			rules = append(make([]*rule[C, H], 0, usualRules), rules...)
			queuedLast(rules, appendRevisions(make([]core.Revision, 0, usualRules), rules))
			break
		}
	}
	return admit(rules, nil, c, r, header, permits)
}

// admit is Admit for the given rules, in their order. Revisions has the policies that decide for each of
// them, or is nil for those in force.
func admit[C, H any](rules []*rule[C, H], revisions []core.Revision, c C, r *http.Request, header http.Header, permits *Permits[C]) respond.Refusal[H] {
	ctx, wantsHeaders := r.Context(), false
	// A rule whose request brings a policy with a queue goes again to the end of rules, for the reason in
	// queuedLast, and its policy into putOff.
	given, putOff := len(rules), []core.Policy(nil)
	for i := 0; i < len(rules); i++ {
		rule, policy := rules[i], core.Policy(nil)
		switch {
		case i >= given:
			policy = putOff[i-given]
		case !rule.applies(c, r):
			continue
		case rule.Policy != nil:
			if policy = rule.Policy(c); i < len(rules)-1 && slices.ContainsFunc(policy, queues) {
				rules, putOff = append(slices.Clip(rules), rule), append(putOff, slices.Clone(policy))
				continue
			}
		}
		key, plan := rule.key(c, r), ""
		if rule.Plan != nil {
			plan = rule.plan(c)
		}
		cost := rule.cost(c)
		if permits.Trail != nil && permits.Trail.repeats(&rule.charger, key, plan, cost) {
			continue
		}
		revision := rule.Limiter.Revision()
		if i < len(revisions) {
			revision = revisions[i]
		}
		permit := permits.add(rule.Settle, rule.OnAdmitted, rule.reporter, len(rules)-i)
		if err := revision.Acquire(ctx, &core.Request{Key: key, Plan: plan, Policy: policy, Cost: cost, Provisional: rule.provisional}, permit); err != nil {
			permits.refund()
			return rule.refuse(header, err)
		}
		wantsHeaders = wantsHeaders || rule.Headers != sluice.NoHeaders
	}
	if permits.settles {
		permits.ctx = ctx
	}
	if wantsHeaders {
		permits.writeHeaders(header)
	}
	for i := range permits.rest {
		if held := &permits.rest[i]; held.onAdmitted != nil {
			held.onAdmitted(c, &held.permit)
		}
	}
	return respond.Refusal[H]{}
}

// queues is [core.Revision.Queues] for one limit.
func queues(l core.Limit) bool { return !l.IsShadow() && (l.QueueSize() > 0 || l.Kind() == "leaky") }

// usualRules is how many rules a request can meet without an allocation for their list.
const usualRules = 8

func appendRevisions[C, H any](revisions []core.Revision, rules []*rule[C, H]) []core.Revision {
	for _, rule := range rules {
		revisions = append(revisions, rule.Limiter.Revision())
	}
	return revisions
}

// queuedLast moves the rules that have a queue, and their revisions, to the end, and otherwise keeps
// the order. So nobody waits, or spends a leaky bucket's slot, only to be refused by a later rule.
func queuedLast[C, H any](rules []*rule[C, H], revisions []core.Revision) {
	prompt := 0
	for i := range rules {
		if revisions[i].Queues() {
			continue
		}
		for j := i; j > prompt; j-- {
			rules[j-1], rules[j] = rules[j], rules[j-1]
			revisions[j-1], revisions[j] = revisions[j], revisions[j-1]
		}
		prompt++
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(fmt.Errorf("sluice: %w", err))
	}
	return v
}
