package admin

import (
	"context"
	"slices"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ops/internal/roster"
)

// endpoints are the API's, besides status. All are POST, a lookup too, so that no key ends up in an access log.
var endpoints = map[string]func(*handler, context.Context, request) (any, error){
	"lookup":  (*handler).answerLookup,
	"reset":   (*handler).answerReset,
	"circuit": (*handler).answerCircuit,
}

// A request has the fields of every endpoint.
type request struct {
	Limiter string `json:"limiter"`
	client
	Plan string `json:"plan"`

	Transport string `json:"transport"`
	Circuit   string `json:"circuit"`
	State     string `json:"state"`
}

// A standing is how one client stands with a limiter.
type standing struct {
	Limiter string `json:"limiter"`
	client
	Plan      string  `json:"plan"` // "" for the policy that serves unlisted plans
	OwnPolicy bool    `json:"own_policy"`
	Recorded  bool    `json:"recorded"`
	Cleared   *bool   `json:"cleared,omitempty"` // after a reset, whether there was usage to clear
	Limits    []usage `json:"limits"`
}

type usage struct {
	Limit      string  `json:"limit"`
	Used       int     `json:"used"`
	Remaining  *int    `json:"remaining"` // this and Capacity are nil if unlimited
	Capacity   *int    `json:"capacity"`
	ResetAfter seconds `json:"reset_after_seconds"`
	RetryAfter seconds `json:"retry_after_seconds"`
	BannedFor  seconds `json:"banned_for_seconds"`
	Exceeded   bool    `json:"exceeded"`
	Shadow     bool    `json:"shadow"`
	Local      bool    `json:"local"`
}

func (h *handler) target(req request) (l roster.Limiter, key string, err error) {
	if l, err = h.findLimiter(req.Limiter); err == nil {
		key, err = req.limiterKey(l)
	}
	return l, key, err
}

func (h *handler) answerLookup(ctx context.Context, req request) (any, error) {
	l, key, err := h.target(req)
	if err != nil {
		return nil, err
	}
	return h.standing(ctx, req, l.Limiter, key)
}

func (h *handler) answerReset(ctx context.Context, req request) (any, error) {
	l, key, err := h.target(req)
	if err != nil {
		return nil, err
	}
	cleared, err := h.reset(ctx, req.Limiter, l, key)
	if err != nil {
		return nil, err
	}
	s, err := h.standing(ctx, req, l.Limiter, key)
	s.Cleared = &cleared
	return s, err
}

func (h *handler) answerCircuit(ctx context.Context, req request) (any, error) {
	transport, err := h.force(ctx, req.Transport, req.Circuit, req.State)
	if err != nil {
		return nil, err
	}
	return h.transportStatus(req.Transport, transport), nil
}

// standing goes by the request's plan if it has one, and otherwise by Config.Terms.
func (h *handler) standing(ctx context.Context, req request, limiter *core.Limiter, key string) (s standing, err error) {
	terms := Terms{Plan: req.Plan}
	if req.Plan == "" {
		if terms, err = h.askTerms(ctx, req.Limiter, key); err != nil {
			return s, err
		}
	}
	usages, err := limiter.Peek(ctx, core.Request{Key: key, Plan: terms.Plan, Policy: terms.Policy})
	if err != nil {
		return s, err
	}
	s = standing{Limiter: req.Limiter, client: clientOf(key), OwnPolicy: len(terms.Policy) > 0, Recorded: slices.ContainsFunc(usages, isRecorded)}
	if _, plans := limiter.Policies(); plans[terms.Plan] != nil && !s.OwnPolicy {
		s.Plan = terms.Plan
	}
	for _, u := range usages {
		shown := usage{
			Limit: u.Limit.String(), Used: u.Used, Exceeded: u.Exceeded, Shadow: u.Limit.IsShadow(), Local: u.Local,
			ResetAfter: seconds(u.ResetAfter.Seconds()), RetryAfter: seconds(u.Wait.Seconds()), BannedFor: seconds(u.BannedFor.Seconds()),
		}
		if u.Limit.Kind() != "unlimited" {
			shown.Remaining, shown.Capacity = new(u.Remaining), new(u.Limit.Capacity())
		}
		s.Limits = append(s.Limits, shown)
	}
	return s, nil
}
