package breaker

// Callers who all give up sooner than the upstream usually answers show nothing: they would go unanswered
// by a healthy one too. So when that has gone on for a while, a few calls become witnesses. A witness's
// caller leaves when it likes, but the request stays until it is answered or overdue, and is judged then.

import (
	"context"
	"net/http"
	"time"
)

// maxWitnesses is how many witnesses a circuit has at a time: by default, enough to open it.
const maxWitnesses = 5

// mayOutliveCaller reports whether the request can be given up, and does no harm if it is sent after that.
func mayOutliveCaller(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions:
		return isEmpty(req.Body) && req.Context().Done() != nil
	}
	return false
}

// makeWitness gives a new attempt a copy of its request that only the attempt can cancel. The lock
// must be held.
func (c *circuit) makeWitness(a *attempt) {
	if a.cancel != nil {
		a.cancel()
	}
	callerCtx := a.req.Context()
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(callerCtx))
	a.ctx, a.cancel = ctx, func() { cancel(context.Cause(callerCtx)) }
	a.req = a.req.Clone(a.ctx)
	a.req.Cancel = nil //nolint:staticcheck // deprecated, but net/http obeys it
	a.wait.witness = true
	c.waiting.witnesses++
}

// sendWitness sends a witness on a goroutine of its own, and waits for it as long as the caller of req does.
func (t *Transport) sendWitness(req *http.Request, a *attempt, taken turn) result {
	a.circuit.mu.Lock()
	overdueAt := time.Now().Add(a.circuit.latency.witnessWait())
	a.circuit.mu.Unlock()

	var r result
	var panicked any
	handOver, left := make(chan struct{}), make(chan struct{})
	go func() {
		defer func() {
			panicked = recover() // for the caller, if it is still there; it must not end the process
			select {
			case handOver <- struct{}{}:
			case <-left:
				closeResponse(r.resp)
			}
		}()
		r = t.send(a, taken)
	}()

	ctx := req.Context()
	select {
	case <-handOver:
		if panicked != nil {
			panic(panicked)
		}
		if r.resp != nil {
			r.resp.Request = req
			stop := context.AfterFunc(ctx, a.cancel) // the body ends with the caller's context, as usual
			context.AfterFunc(a.ctx, func() { stop() })
		}
		return r
	case <-ctx.Done():
		close(left)
		time.AfterFunc(time.Until(overdueAt), a.cancel)
		return result{err: context.Cause(ctx)}
	}
}
