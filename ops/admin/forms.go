package admin

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/ops/internal/roster"
)

// submit does what one of the page's forms asks. A failure is in the view's notice too.
func (h *handler) submit(r *http.Request) (v view, err error) {
	if err = r.ParseForm(); err != nil {
		err = badBody(err)
	} else {
		form := r.PostForm
		v.Search = form.Get("q") + unescapeField(form.Get("search"))
		switch form.Get("do") {
		case "lookup":
		case "reset":
			v.Notice, err = h.submitReset(r.Context(), form["limiter"], form["key"])
		case "circuit":
			v.Notice, err = h.submitCircuit(r.Context(), form.Get("transport"), form.Get("typed")+unescapeField(form.Get("circuit")), form.Get("state"))
		default:
			err = fail(http.StatusBadRequest, "the form names no action; the API is at api/lookup, api/reset and api/circuit")
		}
	}
	if err != nil {
		v.Notice = &notice{bad, "That did not work: " + err.Error() + "."}
	}
	return v, err
}

// unescapeField reads a hidden field that holds a key. Those are percent-encoded, because a browser would alter
// line breaks and bytes that are not UTF-8.
func unescapeField(value string) string {
	text, _ := url.QueryUnescape(value) // the page wrote it, and "" names nothing
	return text
}

// submitReset clears each key on the limiter at the same index.
func (h *handler) submitReset(ctx context.Context, limiters, keys []string) (*notice, error) {
	if len(limiters) == 0 || len(limiters) != len(keys) || slices.Contains(keys, "") {
		return nil, fail(http.StatusBadRequest, "a reset needs a key for each limiter")
	}
	var cleared, unused []string
	for i, name := range limiters {
		key, hadUsage := unescapeField(keys[i]), false
		what := fmt.Sprintf("%s on %s", shorten(clientOf(key).String()), name)
		l, err := h.findLimiter(name)
		if err == nil {
			hadUsage, err = h.reset(ctx, name, l, key)
		}
		switch {
		case err != nil && cleared != nil:
			return nil, fmt.Errorf("%s was reset, but not %s: %w", inWords(cleared), what, err)
		case err != nil:
			return nil, fmt.Errorf("%s was not reset: %w", what, err)
		case hadUsage:
			cleared = append(cleared, what)
		default:
			unused = append(unused, what)
		}
	}
	if cleared == nil {
		return &notice{quiet, "No usage recorded for " + inWords(unused) + ", so there was nothing to reset."}, nil
	}
	return &notice{good, "Reset " + inWords(cleared) + "."}, nil
}

func (h *handler) submitCircuit(ctx context.Context, name, circuit, state string) (*notice, error) {
	var before []breaker.Circuit
	if transport, ok := roster.Find(h.roster.Transports, name); ok {
		before = transport.Circuits()
	}
	transport, err := h.force(ctx, name, circuit, state)
	if err != nil {
		return nil, err
	}
	// What was typed may be any URL of the upstream, with a password too, so the notice names the circuit that changed.
	c, ok := changedCircuit(before, transport.Circuits())
	switch {
	case !ok && state == "auto":
		return &notice{quiet, "That circuit of " + name + " was not forced, so nothing has changed."}, nil
	case !ok:
		return &notice{quiet, "That circuit of " + name + " was already forced " + state + ", so nothing has changed."}, nil
	case state == "auto":
		return &notice{good, fmt.Sprintf("Released %s on %s. It opens and closes by itself again.", c.Key, name)}, nil
	}
	text := []string{fmt.Sprintf("Forced %s %s on %s.", c.Key, state, name)}
	switch {
	case c.Counts == breaker.Counts{} && c.InFlight == 0:
		text = append(text, "No call has used this circuit, so check its spelling.")
	case state == "open":
		text = append(text, "Every call is refused until it is released.")
	default:
		text = append(text, "Every call is sent until it is released.")
	}
	return &notice{warn, strings.Join(text, " ")}, nil
}

// changedCircuit finds the circuit that has been forced or released between two listings.
func changedCircuit(before, after []breaker.Circuit) (breaker.Circuit, bool) {
	wasForced := map[string]breaker.State{}
	for _, c := range before {
		if c.Forced {
			wasForced[c.Key] = c.State
		}
	}
	for _, c := range after {
		if state, was := wasForced[c.Key]; c.Forced != was || was && c.State != state {
			return c, true
		}
	}
	return breaker.Circuit{}, false
}
