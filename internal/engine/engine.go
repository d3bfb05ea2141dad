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
		e.rules = append(e.rules, newRule(r, peer, &respond.Reporter{Style: r.Headers}))
	}
	e.rules = queuedLast(e.rules, func(r *rule[C, H]) bool { return hasQueue(r.Limiter) })
	return e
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
	if e.follower != nil {
		return e.follower.admit(c, r, header, permits)
	}
	return admit(e.rules, c, r, header, permits, nil)
}

// admit is Admit for the given rules. It calls beforeWait ahead of each rule that is marked as queued.
func admit[C, H any](rules []*rule[C, H], c C, r *http.Request, header http.Header, permits *Permits[C], beforeWait func()) respond.Refusal[H] {
	ctx, wantsHeaders := r.Context(), false
	for i, rule := range rules {
		if !rule.applies(c, r) {
			continue
		}
		key, plan, cost := rule.key(c, r), rule.plan(c), rule.cost(c)
		permit := permits.add(rule.Settle, rule.reporter, len(rules)-i)
		if rule.queued {
			beforeWait()
		}
		var err error
		if *permit, err = rule.Limiter.Acquire(ctx, core.Request{Key: key, Plan: plan, Cost: cost}); err != nil {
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

func must[T any](v T, err error) T {
	if err != nil {
		panic(fmt.Errorf("sluice: %w", err))
	}
	return v
}
