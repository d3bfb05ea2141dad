package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/core"
)

// termsTimeout is how long one search waits for Config.Terms, whose database may be the very thing that is slow.
const termsTimeout = 3 * time.Second

// Terms are what a client's requests bring to a limiter, as in [core.Request].
type Terms struct {
	// Plan is the client's plan. A name that the limiter does not list, such as "free", means its default policy.
	Plan string
	// Policy, unless it is empty, applies in place of Plan.
	Policy core.Policy
}

func (h *handler) askTerms(ctx context.Context, limiter, key string) (Terms, error) {
	if h.terms == nil {
		return Terms{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, termsTimeout)
	defer cancel()
	terms, err := h.terms(ctx, limiter, key)
	if err != nil {
		return Terms{}, fmt.Errorf("the program could not say which plan the client has: %w", err)
	}
	return terms, nil
}

// A basis is what the page knows of a client's terms. A limiter does not remember them.
type basis struct {
	// candidates are the terms that the client may have: one, if they are known.
	candidates []Terms
	// Note says how they are known, or that they are not.
	Note string
	// Incomplete reports that the client may have limits that are in no candidate.
	Incomplete bool
}

// basisFor asks the program, then goes by the client's last refusal if that is recent, and otherwise lists every
// plan. An older refusal proves nothing, since being refused is why customers change their plan.
func (h *handler) basisFor(ctx context.Context, name string, limiter *core.Limiter, key string, last *refusedClient) basis {
	policy, plans := limiter.Policies()
	terms, err := h.askTerms(ctx, name, key)
	if len(terms.Policy) > 0 || terms.Plan != "" {
		return basis{candidates: []Terms{terms}}
	}

	b := basis{candidates: []Terms{{}}, Incomplete: limiter.HasRequestPolicies() || err != nil}
	for _, plan := range slices.Sorted(maps.Keys(plans)) {
		if plan != "" {
			b.candidates = append(b.candidates, Terms{Plan: plan})
		}
	}
	if last != nil && (b.Incomplete || len(plans) > 0) {
		if listed, ok := plans[last.Plan]; ok {
			policy = listed
		}
		then := Terms{Plan: last.Plan}
		own := limiter.HasRequestPolicies() && !last.Shadow && !slices.Contains(policy, last.limit)
		if own {
			then = Terms{Policy: core.Policy{last.limit}}
			b.candidates = append(b.candidates, then)
		}
		if last.lately {
			return basis{[]Terms{then}, "Its terms are taken from its last refusal, " + ago(last.Last) + ".", own}
		}
	}
	switch {
	case err != nil:
		b.Note = fmt.Sprintf("Its usage is shown against each plan, because %v.", err)
	case b.Incomplete:
		b.Note = "Some clients have a policy of their own here, and the page cannot see whether this one does."
	case len(b.candidates) > 1:
		b.Note = "Its plan is not known, so its usage is shown against each."
	}
	return b
}

// title names the terms, and is "" if the limiter treats all clients alike.
func (t Terms) title(limiter *core.Limiter) string {
	switch _, plans := limiter.Policies(); {
	case len(t.Policy) > 0:
		return "its own policy"
	case len(plans) == 0 && !limiter.HasRequestPolicies():
		return ""
	default:
		return "the " + cmp.Or(t.Plan, "default") + " plan"
	}
}
