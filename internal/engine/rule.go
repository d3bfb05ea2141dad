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
	"github.com/sluice/sluice/internal/clientip"
	"github.com/sluice/sluice/internal/respond"
)

// A rule is a user's Rule, made ready to apply.
type rule[C, H any] struct {
	sluice.Rule[C, H]
	peer     *clientip.Resolver // finds the address when neither Key nor Client gives a key
	reporter *respond.Reporter

	keyIsAddress, clientIsAddress bool // Key or Client comes from IP or IPFrom
	queued                        bool // Acquire may wait; set only for a file's rules
}

func newRule[C, H any](given sluice.Rule[C, H], peer *clientip.Resolver, reporter *respond.Reporter) *rule[C, H] {
	return &rule[C, H]{
		Rule: given, peer: peer, reporter: reporter,
		keyIsAddress: isAddressFunc(given.Key), clientIsAddress: isAddressFunc(given.Client),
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

// queuedLast returns the rules with those that have a queue moved to the end. In that order nobody
// waits, or spends a leaky bucket's slot, only to be refused by a later rule.
func queuedLast[R any](rules []R, isQueued func(R) bool) []R {
	var prompt, queued []R
	for _, r := range rules {
		if isQueued(r) {
			queued = append(queued, r)
		} else {
			prompt = append(prompt, r)
		}
	}
	return append(prompt, queued...)
}

// hasQueue reports whether any plan of the limiter can make a request wait, or books it a slot.
func hasQueue(limiter *core.Limiter) bool {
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

// key returns the request's limiter key: from Key, or else from Client, or else the peer's address.
func (r *rule[C, H]) key(c C, req *http.Request) string {
	if r.Key != nil {
		if key := r.Key(c); r.keyIsAddress {
			return key
		} else if key != "" {
			return clientip.EscapeKey(key)
		}
	}
	if r.Client != nil {
		if client := r.Client(c); r.clientIsAddress {
			return client
		} else if key, ok := clientip.ParseKey(client); ok {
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

func (r *rule[C, H]) refuse(header http.Header, err error) respond.Refusal[H] {
	return respond.Refusal[H]{Err: err, Handler: r.OnRefused, Problem: r.reporter.Refused(header, err)}
}
