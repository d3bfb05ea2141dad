package engine

import (
	"fmt"
	"net/http"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/clientip"
	"github.com/sluice/sluice/internal/respond"
)

// Check gets its rule anew with each request. So what a rule normally remembers is shared by all calls:
// that an untrusted proxy has been logged, and the cached text of headers, for each style.
var (
	checkPeer      clientip.Resolver
	checkReporters = [...]respond.Reporter{
		{Style: sluice.DraftHeaders}, {Style: sluice.XRateLimitHeaders}, {Style: sluice.BothHeaders}, {Style: sluice.NoHeaders},
	}
)

// Check applies one rule from inside a handler, with the given key in place of the rule's.
func Check[C, H any](c C, r *http.Request, header http.Header, given sluice.Rule[C, H], key string) (p core.Permit, refusal respond.Refusal[H]) {
	if err := validate(&given); err != nil {
		return core.Permit{}, respond.Refusal[H]{Err: fmt.Errorf("sluice: Check: %w", err), Problem: respond.NewProblem(http.StatusInternalServerError)}
	}
	given.Key = func(C) string { return key }
	rule := newRule(given, &checkPeer, &checkReporters[given.Headers])
	rule.noKey.Close() // one request is no evidence, so save the work of looking
	rule.notProxied.Close()
	if !rule.applies(c, r) {
		return core.Permit{}, respond.Refusal[H]{}
	}
	req := core.Request{Key: rule.key(c, r), Cost: rule.cost(c), Provisional: rule.provisional}
	if rule.Plan != nil {
		req.Plan = rule.Plan(c)
	}
	if rule.Policy != nil {
		req.Policy = rule.Policy(c)
	}
	var err error
	if p, err = rule.Limiter.Acquire(r.Context(), req); err != nil {
		return core.Permit{}, rule.refuse(header, err)
	}
	rule.reporter.Write(header, &p)
	return // naming p would be a copy to go vet
}
