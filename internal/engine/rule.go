package engine

import (
	"errors"
	"fmt"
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
	charger
	warnings
}

func newRule[C, H any](given sluice.Rule[C, H], peer *clientip.Resolver, reporter *respond.Reporter) *rule[C, H] {
	r := &rule[C, H]{
		Rule: given, peer: peer, reporter: reporter, charger: charger{limiter: given.Limiter, provisional: given.Settle != nil},
		keyIsAddress: isAddressFunc(given.Key), clientIsAddress: isAddressFunc(given.Client),
	}
	if given.Policy != nil {
		r.policy = new(byte)
	}
	return r
}

func validate[C, H any](r *sluice.Rule[C, H]) error {
	if r.Limiter == nil {
		return errors.New("Rule.Limiter is nil")
	}
	if r.Headers < sluice.DraftHeaders || r.Headers > sluice.NoHeaders {
		return fmt.Errorf("Rule.Headers is %d, not a HeaderStyle", r.Headers)
	}
	if bits := r.IPv6Prefix; bits != 0 && (bits < clientip.ShortestPrefix || bits > clientip.DefaultPrefix) {
		return fmt.Errorf("Rule.IPv6Prefix is %d, must be from %d to %d; a client chooses the later bits itself", bits, clientip.ShortestPrefix, clientip.DefaultPrefix)
	}
	for _, method := range r.Methods {
		if !httpguts.ValidHeaderFieldName(method) { // a method is a token too
			return fmt.Errorf("Rule.Methods has %q, not an HTTP method", method)
		}
	}
	return nil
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
		key := r.Key(c)
		if r.noKey.Open() || r.Client != nil && r.notProxied.Open() {
			r.noteKey(c, req, key)
		}
		if key = widen(key, r.IPv6Prefix); r.keyIsAddress {
			return key
		} else if key != "" {
			return clientip.EscapeKey(key)
		}
	}
	if r.Client != nil {
		if client := r.Client(c); r.clientIsAddress {
			return widen(client, r.IPv6Prefix)
		} else if key, ok := clientip.ParseKey(client); ok {
			r.noClient.Close()
			return widen(key, r.IPv6Prefix)
		}
		r.noteNoClient()
	}
	return widen(r.peer.Key(req), r.IPv6Prefix)
}

// plan is for a rule that has a Plan. Callers check that, because the call cannot be inlined.
func (r *rule[C, H]) plan(c C) string {
	plan := r.Plan(c)
	if r.noPlan.Open() {
		r.notePlan(plan)
	}
	return plan
}

func (r *rule[C, H]) cost(c C) int {
	if r.Cost == nil {
		return 0
	}
	return r.Cost(c)
}

func (r *rule[C, H]) refuse(header http.Header, err error) respond.Refusal[H] {
	problem := r.reporter.Refused(header, err)
	if problem.Status == http.StatusInternalServerError && errors.Is(err, core.ErrBadPolicy) {
		logBadPolicy(r.Limiter, err)
	}
	return respond.Refusal[H]{Err: err, Handler: r.OnRefused, Problem: problem}
}
