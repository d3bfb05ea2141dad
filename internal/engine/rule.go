package engine

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

type rule[C, H any] struct {
	sluice.Rule[C, H]
	peer   *Resolver
	teller *teller
	// Whether Key and Client come from IP or IPFrom, and so return an address's key as it stands.
	keyIsAddress, clientIsAddress bool

	queued bool // set only for a Table's rules
}

func newRule[C, H any](def sluice.Rule[C, H], peer *Resolver) *rule[C, H] {
	return &rule[C, H]{
		Rule: def, peer: peer, teller: &teller{style: def.Headers},
		keyIsAddress: isAddressFunc(def.Key), clientIsAddress: isAddressFunc(def.Client),
	}
}

func validate[C, H any](r *sluice.Rule[C, H]) error {
	if r.Limiter == nil {
		return errors.New("Rule.Limiter is nil")
	}
	if r.Headers < sluice.DraftHeaders || r.Headers > sluice.NoHeaders {
		return fmt.Errorf("Rule.Headers is %d, not a HeaderStyle", r.Headers)
	}
	for _, method := range r.Methods {
		if !httpguts.ValidHeaderFieldName(method) { // a method is a token too
			return fmt.Errorf("Rule.Methods has %q, not an HTTP method", method)
		}
	}
	return nil
}

// sortQueuedLast sees to it that nobody waits, or spends a leaky bucket's slot, only to be refused by
// a later rule.
func sortQueuedLast[C, H any](rules []*rule[C, H]) {
	var prompt, queued []*rule[C, H]
	for _, r := range rules {
		if queues(r.Limiter) {
			queued = append(queued, r)
		} else {
			prompt = append(prompt, r)
		}
	}
	copy(rules, append(prompt, queued...))
}

func queues(limiter *core.Limiter) bool {
	policy, plans := limiter.Policies()
	all := slices.Concat(append(slices.Collect(maps.Values(plans)), policy)...)
	return slices.ContainsFunc(all, func(l core.Limit) bool {
		return !l.IsShadow() && (l.QueueSize() > 0 || l.Kind() == "leaky")
	})
}

func (r *rule[C, H]) applies(c C, req *http.Request) bool {
	return (len(r.Methods) == 0 || hasMethod(r.Methods, req.Method)) && (r.Skip == nil || !r.Skip(c))
}

func hasMethod(methods []string, method string) bool {
	return slices.ContainsFunc(methods, func(m string) bool {
		return strings.EqualFold(m, method) || method == http.MethodHead && strings.EqualFold(m, http.MethodGet)
	})
}

func (r *rule[C, H]) key(c C, req *http.Request) string {
	if r.Key != nil {
		if key := r.Key(c); r.keyIsAddress {
			return key
		} else if key != "" {
			return EscapeKey(key)
		}
	}
	if r.Client != nil {
		if client := r.Client(c); r.clientIsAddress {
			return client
		} else if key, ok := AddressKey(client); ok {
			return key
		}
	}
	return r.peer.Key(req)
}

func (r *rule[C, H]) plan(c C) string {
	if r.Plan == nil {
		return ""
	}
	return r.Plan(c)
}

func (r *rule[C, H]) cost(c C) int {
	if r.Cost == nil {
		return 0
	}
	return r.Cost(c)
}

func (r *rule[C, H]) refuse(header http.Header, err error) Refusal[H] {
	refused, ok := err.(*core.RefusedError) //nolint:errorlint // Acquire never wraps it, and this is the path under attack
	if !ok {
		return Refuse(header, r.OnRefused, err)
	}
	return Refusal[H]{err, r.OnRefused, r.teller.refuse(header, refused)}
}
