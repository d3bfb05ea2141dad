package breaker

import (
	"errors"
	"net/http"
)

// A Transport is an [http.RoundTripper] that keeps a circuit for each upstream. Make one with
// [NewTransport]. It is safe for concurrent use.
type Transport struct {
	base     http.RoundTripper
	cfg      Config
	circuits table
}

// NewTransport returns a Transport that sends through base, or [http.DefaultTransport] if base is nil.
// The error names each bad field of cfg and its value.
func NewTransport(base http.RoundTripper, cfg Config) (*Transport, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	if base == nil {
		base = http.DefaultTransport
	}
	t := &Transport{base: base, cfg: cfg.withDefaults()}
	t.circuits.cfg = &t.cfg
	return t, nil
}

// RoundTrip implements [http.RoundTripper]. Beside the errors of the base transport and the Limiter,
// it returns an [*OpenError], [ErrBusy], a timeout that matches [context.DeadlineExceeded], or with
// FollowLimits a [*core.RefusedError].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL == nil {
		closeBody(req.Body)
		return nil, errors.New("breaker: nil Request.URL")
	}
	last := t.try(req, false)
	if t.cfg.Retries > 0 && last.attempt != nil {
		last = t.retry(req, last)
	}
	if t.cfg.Fallback != nil && !cancelled(req) {
		return t.fallBack(req, last)
	}
	return last.resp, last.err
}

// CloseIdleConnections closes those of the base transport, if it has the method.
func (t *Transport) CloseIdleConnections() {
	if base, ok := t.base.(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

// A result is how one attempt ended: with a response or an error.
type result struct {
	resp    *http.Response
	err     error
	attempt *attempt // nil if the request was not sent
}

// try makes one attempt, if it is admitted.
func (t *Transport) try(req *http.Request, isRetry bool) result {
	a, taken, err := t.admit(req)
	if err != nil {
		closeBody(req.Body)
		return result{err: err}
	}
	if isRetry {
		a.circuit.count(retries)
	}
	if a.wait.witness {
		return t.sendWitness(req, a, taken)
	}
	return t.send(a, taken)
}

// send makes an admitted attempt, and finishes its turn.
func (t *Transport) send(a *attempt, taken turn) (r result) {
	if taken.follower != nil {
		defer func() { taken.finish(r.resp) }()
	}
	resp, err := a.send(t.base) //nolint:bodyclose // the caller gets the body
	return result{resp, err, a}
}
