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
		return r.Key != nil && !r.keyIsAddress || r.Skip != nil || r.Plan != nil || r.Cost != nil
	})
}

// Admit acquires a permit from each rule that applies, and sets the response's headers. If the Refusal
// has an Err, the handler must not run. The caller defers permits.Release beforehand.
func (e *Engine[C, H]) Admit(c C, r *http.Request, header http.Header, permits *Permits[C]) respond.Refusal[H] {
	steps := make([]step[C, H], 0, usualRules)
	if e.follower != nil {
		steps = e.follower.appendSteps(steps, c, r)
	} else {
		for _, rule := range e.rules {
			steps = append(steps, step[C, H]{rule, rule.Limiter.Revision()})
		}
	}
	if len(steps) > 1 {
		queuedLast(steps)
	}

	ctx, wantsHeaders := r.Context(), false
	for i := range steps {
		rule := steps[i].rule
		if !rule.applies(c, r) {
			continue
		}
		req := core.Request{Key: rule.key(c, r), Plan: rule.plan(c), Cost: rule.cost(c), Provisional: rule.Settle != nil, Revision: steps[i].revision}
		if permits.Trail != nil && permits.Trail.repeats(rule, rule.Limiter, &req) {
			continue
		}
		permit := permits.add(rule.Settle, rule.reporter, len(steps)-i)
		var err error
		if *permit, err = rule.Limiter.Acquire(ctx, req); err != nil {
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
	return respond.Refusal[H]{}
}

// usualRules is how many rules a request can meet without an allocation for their list.
const usualRules = 8

// A step is a rule, and the policies that its limiter had when the request arrived.
type step[C, H any] struct {
	rule     *rule[C, H]
	revision core.Revision
}

// queuedLast moves the steps that have a queue to the end, and otherwise keeps their order. So nobody
// waits, or spends a leaky bucket's slot, only to be refused by a later rule. It is done for each request
// because an update can add or remove a queue.
func queuedLast[C, H any](steps []step[C, H]) {
	prompt := 0
	for i := range steps {
		if steps[i].revision.Queues() {
			continue
		}
		if i > prompt {
			moved := steps[i]
			copy(steps[prompt+1:], steps[prompt:i])
			steps[prompt] = moved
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
