package breaker

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core"
)

// An attempt is one sending of a request, from its admission to the end of its response body. It is
// that body too (see body.go), which saves an allocation.
type attempt struct {
	req     *http.Request
	circuit *circuit
	admission
	wait    wait
	success provisional

	ctx    context.Context    // that of the request as it is sent
	cancel context.CancelFunc // nil if nothing needs to cut the attempt short
	permit *core.Permit       // nil without a Limiter

	body        io.ReadCloser
	stopWatch   func() bool  // stops the wait for the end of the caller's context; may be nil
	longestRead atomic.Int64 // the longest wait of a Read of the body; 0 until one has given bytes

	verdict       verdict // on the headers; after a success, the body has the last word
	judged        bool    // the circuit has been told the verdict
	retryable     bool    // it failed, or was answered 429
	paused        bool    // its 429 opened the circuit
	hasLength     bool    // the response says how long its body is
	isEventStream bool

	uploadFailed atomic.Bool
	released     atomic.Bool
	ended        atomic.Bool
}

// newAttempt prepares an attempt. By default a request with a deadline needs no context of its own,
// and so no copy.
func newAttempt(req *http.Request, c *circuit, admitted admission) *attempt {
	a := &attempt{req: req, circuit: c, admission: admitted, ctx: req.Context()}
	if a.wait.timed = c.cfg.Timeout > 0; c.cfg.Timeout == 0 {
		_, hasDeadline := a.ctx.Deadline()
		a.wait.timed = !hasDeadline
	}
	if a.wait.timed || c.cfg.Retries > 0 { // a retry cuts short the response that it replaces
		a.ctx, a.cancel = context.WithCancel(a.ctx)
	}
	return a
}

// send makes the attempt and reports it to the circuit. Whatever the attempt holds is given back
// when the response body ends, or else before send returns or panics.
func (a *attempt) send(base http.RoundTripper) (resp *http.Response, err error) {
	handedOver := false
	defer func() {
		if !handedOver {
			a.drop(resp)
		}
	}()

	out := a.outgoing()
	resp, err = base.RoundTrip(out)
	if err == nil && resp == nil {
		err = errors.New("breaker: the base transport returned neither a response nor an error")
	}
	if err = a.conclude(resp, err); err != nil {
		closeResponse(resp)
		return nil, err
	}
	if resp.Request == out {
		resp.Request = a.req
	}
	a.adoptBody(resp)
	handedOver = true
	return resp, nil
}

// outgoing returns the request to send, which is the caller's own if nothing in it has to change.
func (a *attempt) outgoing() *http.Request {
	streamed := isStreamed(a.req)
	if a.cancel == nil && !streamed {
		return a.req
	}
	out := a.req.WithContext(a.ctx)
	if streamed {
		a.followUpload(out)
	}
	return out
}

// conclude ends the wait for the headers and tells the circuit the verdict. It returns the caller's error.
func (a *attempt) conclude(resp *http.Response, err error) error {
	c := a.circuit
	var rejected bool
	var peekErr error
	if err == nil {
		rejected = c.cfg.IsFailure(resp, nil)
		peekErr = peekError(resp)
	}
	now := c.now()
	throttled := err == nil && resp.StatusCode == http.StatusTooManyRequests
	switch {
	case err != nil || peekErr != nil:
		c.endWait(a, now, noAnswer)
	case rejected || throttled:
		c.endWait(a, now, badAnswer)
	case c.succeedInTime(a, now):
		return nil
	}

	switch {
	case a.wait.timedOut:
		err = &timeoutError{c.key, c.cfg.timeout()}
		fallthrough
	case err != nil:
		a.verdict, a.retryable = a.judgeError(err, now)
	case peekErr != nil && callerGaveUp(a.req):
		a.verdict, _ = a.judgeError(peekErr, now)
	default:
		rejected = rejected || peekErr != nil
		a.verdict = a.judgeResponse(rejected, now)
		a.retryable = a.verdict != inconclusive && (rejected || throttled)
		if throttled && c.cfg.PauseOn429 {
			a.pause(resp.Header)
		}
	}

	a.judged = true
	switch {
	case a.wait.countedAsHung:
		a.verdict = failure // and counted already
	case a.verdict == inconclusive:
		c.abandon(a)
	case a.verdict == success:
		c.succeed(a, now)
	default:
		c.fail(a, a.verdict)
	}
	return err
}

// pause opens the circuit for as long as a 429 asks.
func (a *attempt) pause(header http.Header) {
	cfg := a.circuit.cfg
	wait, ok := retryAfter(header, time.Now())
	if !ok {
		wait = cfg.OpenFor
	}
	if wait > 0 {
		a.paused = true
		a.circuit.pause(min(max(wait, minPeriod), cfg.MaxOpenFor))
	}
}

// drop ends an attempt that gives the caller no response. It has one only after a panic.
func (a *attempt) drop(resp *http.Response) {
	closeResponse(resp)
	if !a.judged {
		a.circuit.endWait(a, 0, noAnswer)
		a.circuit.abandon(a)
	}
	a.end(success)
}

// release gives back the attempt's place in MaxInFlight and its permit. Only the first call counts.
func (a *attempt) release() {
	if a.released.Swap(true) {
		return
	}
	a.circuit.inFlight.Add(-1)
	if a.permit != nil {
		a.permit.Release()
	}
}

// end ends the attempt with the verdict on its body. Only the first call counts.
func (a *attempt) end(body verdict) {
	if !a.ended.Swap(true) {
		a.finish(body)
	}
}

// finish gives back what the attempt holds, cuts off what is left of its body, and reports the verdict.
func (a *attempt) finish(body verdict) {
	a.release()
	if a.stopWatch != nil {
		a.stopWatch()
	}
	if a.cancel != nil {
		a.cancel()
	}
	switch {
	case a.verdict != success:
	case body == success:
		a.circuit.confirm(a)
	default:
		a.circuit.takeBack(a, body)
	}
}
