package breaker

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core"
)

// An attempt is one sending of a request, from its admission to the end of its response body. It is
// that body too (see body.go), so the usual call allocates nothing else.
type attempt struct {
	req     *http.Request
	circuit *circuit
	ticket  ticket
	permit  *core.Permit // nil without a Limiter
	watch   *watch       // nil if the request is sent as it came
	body    io.ReadCloser

	credit    credit
	credited  bool        // the headers were good, and the body has the last word
	judged    bool        // the circuit has been told how the attempt went
	retryable bool        // it failed, or was answered 429
	paused    bool        // its 429 opened the circuit
	closed    atomic.Bool // by the caller, which makes a Read under way fail
	ended     atomic.Bool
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

	out := a.req
	if a.watch = newWatch(a.req, a.circuit.cfg); a.watch != nil {
		out = &a.watch.req
	}
	resp, err = base.RoundTrip(out)
	if err == nil && resp == nil {
		err = errors.New("breaker: the base transport returned neither a response nor an error")
	}
	isFailure := a.circuit.cfg.IsFailure
	failed := err == nil && (isFailure(resp, nil) || peekBroke(resp))
	slow, timedOut := a.watch.stop()
	if timedOut {
		err = &timeoutError{a.circuit.key, a.watch.timeout}
	}

	switch {
	case (failed || err != nil) && a.callerAtFault(err):
		a.circuit.abandon(a.ticket)
		a.judged = true
	case err != nil:
		a.retryable = isFailure(nil, err)
		a.judge(a.retryable || slow)
	default:
		throttled := resp.StatusCode == http.StatusTooManyRequests
		a.retryable = failed || throttled
		if throttled && a.circuit.cfg.PauseOn429 {
			a.pause(resp.Header)
		}
		a.judge(failed || slow)
	}
	if err != nil {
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

func (a *attempt) judge(failed bool) {
	a.judged = true
	if failed {
		a.circuit.fail(a.ticket)
	} else {
		a.credit, a.credited = a.circuit.succeed(a.ticket), true
	}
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
		a.watch.stop()
		a.circuit.abandon(a.ticket)
	}
	a.end(false)
}

// end gives back what the attempt holds, and settles its credit. Only the first call counts.
func (a *attempt) end(broke bool) {
	if a.ended.Swap(true) {
		return
	}
	a.circuit.release()
	if a.permit != nil {
		a.permit.Release()
	}
	a.watch.release()
	switch {
	case !a.credited:
	case broke:
		a.circuit.retract(a.credit)
	default:
		a.circuit.confirm(a.credit)
	}
}
