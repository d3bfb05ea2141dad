package breaker

import (
	"context"
	"net/http"
	"time"

	"github.com/sluice/sluice/core"
)

// admit takes a request past its circuit, the Limiter and MaxInFlight.
func (t *Transport) admit(req *http.Request) (*attempt, error) {
	if ctx := req.Context(); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if t.cfg.Limiter != nil {
		return t.admitPaced(req, t.keyOf(req))
	}
	return t.admitNow(req, t.keyOf(req))
}

// circuitFor returns the circuit for a call, or counts the call as refused for want of one.
func (t *Transport) circuitFor(key circuitKey) (*circuit, error) {
	c, err := t.circuits.get(key)
	if err != nil {
		t.circuits.unowned[refusals].Add(1)
	}
	return c, err
}

func (t *Transport) admitNow(req *http.Request, key circuitKey) (*attempt, error) {
	c, err := t.circuitFor(key)
	if err != nil {
		return nil, err
	}
	ticket, err := c.admit()
	if err != nil {
		c.count(refusals)
		return nil, err
	}
	return &attempt{req: req, circuit: c, ticket: ticket}, nil
}

// admitPaced asks the circuit twice: before the Limiter, so that nobody queues for an upstream that is
// down, and after it, since the circuit may have opened during the wait.
func (t *Transport) admitPaced(req *http.Request, key circuitKey) (a *attempt, err error) {
	c, err := t.circuitFor(key)
	if err != nil {
		return nil, err
	}
	permit := new(core.Permit)
	if err = c.check(); err == nil {
		*permit, err = t.pace(req.Context(), c.key)
	}
	if err != nil {
		if req.Context().Err() == nil {
			c.count(refusals)
		}
		return nil, err
	}
	defer func() {
		if a == nil {
			permit.SetCost(0)
			permit.Release()
		}
	}()
	if a, err = t.admitNow(req, key); err == nil {
		a.permit = permit
	}
	return a, err
}

// pace waits for the Limiter for at most half the time that the call has left. A queue that took it
// all would make every call time out, and so open the circuit of a healthy upstream.
func (t *Transport) pace(ctx context.Context, key string) (core.Permit, error) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	return t.cfg.Limiter.Acquire(ctx, core.Request{Key: key})
}
