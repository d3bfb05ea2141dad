package breaker

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/sluice/sluice/core"
)

// admit takes a request past its circuit, the upstream's limits, the Limiter and MaxInFlight. The
// caller must send the attempt, and then finish the turn.
func (t *Transport) admit(req *http.Request) (*attempt, turn, error) {
	if ctx := req.Context(); ctx.Err() != nil {
		return nil, turn{}, context.Cause(ctx)
	}
	if t.cfg.Limiter != nil || t.cfg.FollowLimits {
		return t.admitPaced(req, t.keyOf(req))
	}
	a, err := t.admitNow(req, t.keyOf(req))
	return a, turn{}, err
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
	a, err := c.admit(req)
	if err != nil {
		c.count(refusals)
	}
	return a, err
}

// admitPaced asks the circuit twice: before any wait, so that nobody queues for an upstream that is
// down, and after it, since the circuit may have opened meanwhile.
func (t *Transport) admitPaced(req *http.Request, key circuitKey) (a *attempt, taken turn, err error) {
	c, err := t.circuitFor(key)
	if err != nil {
		return nil, turn{}, err
	}
	permit := new(core.Permit)
	defer func() {
		if a == nil {
			taken.giveBack()
			permit.SetCost(0)
			permit.Release()
		}
	}()
	err = c.check()
	if err == nil && c.follower != nil {
		taken, err = c.follower.await(req.Context())
	}
	if err == nil && t.cfg.Limiter != nil {
		err = t.pace(req, c.key, permit)
	}
	if err != nil {
		if req.Context().Err() == nil {
			c.count(refusals)
		}
		return nil, taken, err
	}
	if a, err = t.admitNow(req, key); err == nil && t.cfg.Limiter != nil {
		a.permit = permit
	}
	return a, taken, err
}

// pace waits for the Limiter for at most half the time that the call has left, so that the upstream
// has time to answer.
func (t *Transport) pace(req *http.Request, key string, permit *core.Permit) (err error) {
	var charge core.Request
	if t.cfg.Charge != nil {
		charge = t.cfg.Charge(req)
	}
	charge.Key = cmp.Or(charge.Key, key)

	ctx := req.Context()
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	*permit, err = t.cfg.Limiter.Acquire(ctx, charge)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil && req.Context().Err() == nil {
		// Only the time allowed for waiting ran out. That happens at a semaphore, whose wait nobody knows.
		err = newLimitedError(t.cfg.Limiter.Name(), time.Second)
	}
	return err
}
