// Package engine is the HTTP middleware, written once for every framework: matching, keys, the
// client's address, headers, refusals and settling. An adapter only translates.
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
)

// An Engine is one middleware's rules.
type Engine[C, H any] struct {
	rules    []*rule[C, H]
	follower *follower[C, H] // in place of rules, for an engine made by From
}

// New returns the engine for the rules.
func New[C, H any](rules ...sluice.Rule[C, H]) *Engine[C, H] {
	if len(rules) == 0 {
		panic(errors.New("sluice: New needs at least one Rule"))
	}
	e, peer := &Engine[C, H]{}, new(Resolver)
	for i, r := range rules {
		if err := validate(&r); err != nil {
			panic(fmt.Errorf("sluice: rule %d: %w", i+1, err))
		}
		r.Methods = slices.Clone(r.Methods)
		e.rules = append(e.rules, newRule(r, peer))
	}
	sortQueuedLast(e.rules)
	return e
}

// PerIP returns the rule that gives each client address the limit.
func PerIP[C, H any](l core.Limit, client func(C) string) sluice.Rule[C, H] {
	return sluice.Rule[C, H]{Limiter: core.MustNew(core.Config{Name: "ip", Policy: core.Policy{l}}), Client: client}
}

// ReadsRequest reports whether a rule has a function that might ask for the request's route.
func (e *Engine[C, H]) ReadsRequest() bool {
	return e.follower != nil || slices.ContainsFunc(e.rules, func(r *rule[C, H]) bool {
		return r.Key != nil && !r.keyIsAddress || r.Skip != nil || r.Plan != nil || r.Cost != nil
	})
}

// Admit acquires a permit from each rule that applies, into pass, and sets the response's headers.
// If the Refusal has an Err, the handler must not run. The caller defers pass.Release beforehand.
func (e *Engine[C, H]) Admit(c C, r *http.Request, header http.Header, pass *Pass[C]) Refusal[H] {
	if e.follower != nil {
		return e.follower.admit(c, r, header, pass)
	}
	return admit(e.rules, c, r, header, pass, nil)
}

// admit calls beforeWait ahead of each rule that is marked as queued.
func admit[C, H any](rules []*rule[C, H], c C, r *http.Request, header http.Header, pass *Pass[C], beforeWait func()) Refusal[H] {
	ctx, tells := r.Context(), false
	for i, rule := range rules {
		if !rule.applies(c, r) {
			continue
		}
		key, plan, cost := rule.key(c, r), rule.plan(c), rule.cost(c)
		h := pass.add(rule.Settle, rule.teller, len(rules)-i)
		if rule.queued {
			beforeWait()
		}
		var err error
		if h.permit, err = rule.Limiter.Acquire(ctx, core.Request{Key: key, Plan: plan, Cost: cost}); err != nil {
			pass.refund()
			return rule.refuse(header, err)
		}
		tells = tells || rule.Headers != sluice.NoHeaders
	}
	if pass.settles {
		pass.ctx = ctx
	}
	if tells {
		pass.tell(header)
	}
	return Refusal[H]{}
}

// Check's rules last for one request, so they share what must last longer: the memory of having logged
// a missing proxy range, and the text of headers.
var (
	checkPeer    Resolver
	checkTellers = [...]teller{
		{style: sluice.DraftHeaders}, {style: sluice.XRateLimitHeaders}, {style: sluice.BothHeaders}, {style: sluice.NoHeaders},
	}
)

// Check applies one rule from inside a handler, with the given key in place of the rule's.
func Check[C, H any](c C, r *http.Request, header http.Header, def sluice.Rule[C, H], key string) (p core.Permit, refusal Refusal[H]) {
	if err := validate(&def); err != nil {
		return core.Permit{}, Refusal[H]{Err: fmt.Errorf("sluice: Check: %w", err), Problem: newProblem(http.StatusInternalServerError)}
	}
	def.Key = func(C) string { return key }
	rule := newRule(def, &checkPeer)
	rule.teller = &checkTellers[def.Headers]
	if !rule.applies(c, r) {
		return core.Permit{}, Refusal[H]{}
	}
	var err error
	req := core.Request{Key: rule.key(c, r), Plan: rule.plan(c), Cost: rule.cost(c)}
	if p, err = rule.Limiter.Acquire(r.Context(), req); err != nil {
		return core.Permit{}, rule.refuse(header, err)
	}
	rule.teller.tell(header, &p)
	return
}
