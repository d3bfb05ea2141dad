package admin

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/clientip"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/match"
	"github.com/sluice/sluice/ops/internal/roster"
)

// actions serve both the API and the page's forms. All are POST, a lookup too, so that no key ends up
// in an access log or a browser's history.
var actions = map[string]func(*handler, context.Context, request) (any, error){
	"lookup":  (*handler).lookUp,
	"reset":   (*handler).reset,
	"circuit": (*handler).force,
}

// A request has the fields of every action.
type request struct {
	Limiter string `json:"limiter"`
	client
	Plan string `json:"plan"`

	Transport string `json:"transport"`
	Circuit   string `json:"circuit"`
	State     string `json:"state"`
}

// A client is a key, as a key function returns it, or an address. A limiter keeps the two apart.
type client struct {
	Key     string `json:"key,omitempty"`
	Address string `json:"address,omitempty"`
}

// clientOf is the reverse of limiterKey.
func clientOf(limiterKey string) client {
	switch {
	case clientip.EscapeKey(limiterKey) == limiterKey:
		return client{Key: limiterKey}
	case clientip.EscapeKey(limiterKey[1:]) == limiterKey:
		return client{Key: limiterKey[1:]}
	}
	if key, ok := clientip.ParseKey(limiterKey); ok && key == limiterKey {
		return client{Address: key}
	}
	return client{Key: limiterKey}
}

// limiterKey returns what the middleware counts the client under. KeyedBy is a file's word for that.
func (c client) limiterKey(keyedBy string) (string, error) {
	switch {
	case keyedBy == "everyone":
		return engine.EveryoneKey, nil
	case (c.Key == "") == (c.Address == ""):
		return "", fail(http.StatusBadRequest, "give either a key or a client address")
	case c.Key != "" && keyedBy == "ip":
		return "", fail(http.StatusBadRequest, "this limiter counts by address, so give a client address and no key")
	case c.Key != "":
		return clientip.EscapeKey(c.Key), nil
	}
	key, ok := clientip.ParseKey(strings.TrimSpace(c.Address))
	if !ok {
		return "", fail(http.StatusBadRequest, "%.60q is not an IP address", c.Address)
	}
	return key, nil
}

// A standing is how one client stands with a limiter.
type standing struct {
	Limiter string `json:"limiter"`
	client
	Plan   string  `json:"plan"` // "" for the policy that serves unlisted plans
	Limits []usage `json:"limits"`
}

type usage struct {
	Limit      string  `json:"limit"`
	Remaining  *int    `json:"remaining"` // this and Capacity are nil if unlimited
	Capacity   *int    `json:"capacity"`
	ResetAfter seconds `json:"reset_after_seconds"`
	Exceeded   bool    `json:"exceeded"`
}

func (h *handler) find(req request) (*core.Limiter, core.Request, error) {
	rule, ok := roster.Find(h.roster.Limiters(), req.Limiter)
	if !ok {
		return nil, core.Request{}, fail(http.StatusNotFound, "no limiter is named %.130q", req.Limiter)
	}
	key, err := req.limiterKey(rule.Key)
	if req.Address != "" {
		key = clientip.Widen(key, h.ipv6Prefix(rule.Limiter))
	}
	if _, plans := rule.Limiter.Policies(); plans[req.Plan] == nil {
		req.Plan = ""
	}
	return rule.Limiter, core.Request{Key: key, Plan: req.Plan}, err
}

// ipv6Prefix returns that of the rules file that has the limiter, or 0.
func (h *handler) ipv6Prefix(limiter *core.Limiter) int {
	for _, set := range h.roster.Files {
		file := set.Part.Live().Pin()
		set.Part.Live().Unpin()
		if slices.ContainsFunc(file.Rules, func(r *match.Rule) bool { return r.Limiter == limiter }) {
			return file.IPv6Prefix
		}
	}
	return 0
}

func (h *handler) lookUp(ctx context.Context, req request) (any, error) {
	limiter, target, err := h.find(req)
	if err != nil {
		return nil, err
	}
	usages, err := limiter.Peek(ctx, target)
	if err != nil {
		return nil, err
	}
	s := &standing{Limiter: req.Limiter, client: clientOf(target.Key), Plan: target.Plan}
	for _, u := range usages {
		shown := usage{Limit: u.Limit.String(), ResetAfter: seconds(u.ResetAfter.Seconds()), Exceeded: u.Exceeded}
		if u.Limit.Kind() != "unlimited" {
			shown.Remaining, shown.Capacity = new(u.Remaining), new(u.Limit.Capacity())
		}
		s.Limits = append(s.Limits, shown)
	}
	return s, nil
}

func (h *handler) reset(ctx context.Context, req request) (any, error) {
	limiter, target, err := h.find(req)
	if err != nil {
		return nil, err
	}
	if err := limiter.Reset(ctx, target); err != nil {
		return nil, err
	}
	slog.InfoContext(ctx, "sluice: an operator reset a client's usage", "limiter", req.Limiter)
	return h.lookUp(ctx, req)
}

var forcings = map[string]func(*breaker.Transport, string) error{
	"open":   (*breaker.Transport).ForceOpen,
	"closed": (*breaker.Transport).ForceClosed,
	"auto":   (*breaker.Transport).Unforce,
}

func (h *handler) force(ctx context.Context, req request) (any, error) {
	transport, ok := roster.Find(h.roster.Transports, req.Transport)
	if !ok {
		return nil, fail(http.StatusNotFound, "no transport is named %.130q", req.Transport)
	}
	force, ok := forcings[req.State]
	if !ok {
		return nil, fail(http.StatusBadRequest, "the state is %.60q, must be open, closed or auto", req.State)
	}
	if err := force(transport, req.Circuit); err != nil {
		return nil, fail(http.StatusBadRequest, "%v", err)
	}
	slog.InfoContext(ctx, "sluice: an operator set a circuit's state", "transport", req.Transport, "state", req.State)
	return newTransportStatus(req.Transport, transport), nil
}
