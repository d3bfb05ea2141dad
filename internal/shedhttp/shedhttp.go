// Package shedhttp runs an HTTP request under a Shedder, in the same way for every framework. C is the
// framework's context and H its kind of refusal handler.
package shedhttp

import (
	"net/http"
	"strings"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/clientip"
	"github.com/sluice/sluice/internal/respond"
)

// A Guard is one middleware's overload protection. It is safe for concurrent use.
type Guard[C, H any] struct {
	rule    sluice.ShedRule[C, H]
	pattern func(C) string
	names   routeNames
	yielder yielder
}

// New returns the Guard for the rule. Pattern returns the router's pattern for a request.
func New[C, H any](rule sluice.ShedRule[C, H], pattern func(C) string) *Guard[C, H] {
	if rule.Shedder == nil {
		rule.Shedder = core.MustNewShedder(core.ShedderConfig{})
	}
	return &Guard[C, H]{rule: rule, pattern: pattern}
}

// Admit returns the request's Visit, or a Refusal with an Err, or neither if the rule skips the
// request. The caller defers the Visit's End, and sends the response through it.
func (g *Guard[C, H]) Admit(c C, r *http.Request, header http.Header) (*Visit, respond.Refusal[H]) {
	if g.rule.Skip != nil && g.rule.Skip(c) {
		return nil, respond.Refusal[H]{}
	}
	permit := sparePermits.Get().(*core.Permit)
	var err error
	if *permit, err = g.rule.Shedder.AcquireFor(r.Context(), g.work(c, r)); err != nil {
		sparePermits.Put(permit)
		return nil, respond.Refusal[H]{Err: err, Handler: g.rule.OnRefused, Problem: respond.Failed(header, err)}
	}
	v := &Visit{permit: permit, request: r}
	if r.Body != nil && r.Body != http.NoBody {
		v.upload = newUpload(v, r)
	}
	g.yielder.yield()
	return v, respond.Refusal[H]{}
}

func (g *Guard[C, H]) work(c C, r *http.Request) (work core.Work) {
	if g.rule.Route != nil {
		work.Route = g.rule.Route(c)
	} else {
		work.Route = g.names.of(r.Method, g.pattern(c))
	}
	if g.rule.Key != nil {
		work.Key = g.rule.Key(c)
	}
	if work.Key == "" {
		work.Key = peerKey(r.RemoteAddr)
	}
	if g.rule.Priority != nil {
		work.Priority = g.rule.Priority(c)
	}
	return work
}

// peerKey returns the key of the peer's address. Cutting off the port is enough for IPv4, and saves parsing it.
func peerKey(remoteAddr string) string {
	if colon := strings.IndexByte(remoteAddr, ':'); colon >= len("0.0.0.0") {
		return remoteAddr[:colon]
	}
	key, _ := clientip.ParseKey(remoteAddr)
	return key
}
