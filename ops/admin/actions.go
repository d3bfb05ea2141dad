package admin

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ops/internal/roster"
)

// This file has the two changes that an operator can make, from the page or through the API.

func (h *handler) findLimiter(name string) (roster.Limiter, error) {
	l, ok := roster.Find(h.roster.Limiters(), name)
	if !ok {
		return l, fail(http.StatusNotFound, "no limiter is named %.130q", name)
	}
	return l, nil
}

// reset forgets a key's usage and bans. It reports whether it saw any, which it may not under a policy that
// the page does not know.
func (h *handler) reset(ctx context.Context, name string, l roster.Limiter, key string) (hadUsage bool, err error) {
	before := h.read(ctx, name, l, key, h.refusedClients([]roster.Named[roster.Limiter]{{Name: name, Part: l}}))
	if err := l.Limiter.Reset(ctx, core.Request{Key: key}); err != nil {
		return false, err
	}
	h.refusals.noteReset(l.Limiter.Name(), key)
	slog.InfoContext(ctx, "sluice: an operator reset a client's usage", "limiter", name)
	return before.Resettable(), nil
}

var forcings = map[string]func(*breaker.Transport, string) error{
	"open":   (*breaker.Transport).ForceOpen,
	"closed": (*breaker.Transport).ForceClosed,
	"auto":   (*breaker.Transport).Unforce,
}

// force puts a circuit in the state "open", "closed" or "auto".
func (h *handler) force(ctx context.Context, name, circuit, state string) (*breaker.Transport, error) {
	transport, ok := roster.Find(h.roster.Transports, name)
	if !ok {
		return nil, fail(http.StatusNotFound, "no transport is named %.130q", name)
	}
	force, ok := forcings[state]
	if !ok {
		return nil, fail(http.StatusBadRequest, "the state is %.60q, must be open, closed or auto", state)
	}
	// Spaces around the key were pasted by mistake, unless a circuit has them.
	if !slices.ContainsFunc(transport.Circuits(), func(c breaker.Circuit) bool { return c.Key == circuit }) {
		circuit = strings.TrimSpace(circuit)
	}
	if err := force(transport, circuit); err != nil {
		return nil, fail(http.StatusBadRequest, "%v", err)
	}
	slog.InfoContext(ctx, "sluice: an operator set a circuit's state", "transport", name, "state", state)
	return transport, nil
}
