package breaker

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"
)

// A verdict is what an attempt shows about its upstream. It must rest on evidence: behind a gateway
// the caller is anybody, who must not be able to open a circuit for everybody else.
type verdict uint8

const (
	inconclusive verdict = iota // it shows nothing, and is not counted
	success
	failure
	lost // a failure by losing a connection, which other calls may have shared
)

// minStreamStall is the least silence that makes a stream stalled, however quick its upstream.
const minStreamStall = 5 * time.Second

// judgeResponse judges response headers, which IsFailure has rejected or not.
func (a *attempt) judgeResponse(rejected bool, now time.Duration) verdict {
	switch {
	case rejected && a.uploadAtFault():
		return inconclusive
	case rejected || a.wasSlow(now):
		return failure
	}
	return success
}

// judgeError judges an attempt that got an error in place of a response. It also says whether
// another attempt might do better.
func (a *attempt) judgeError(err error, now time.Duration) (_ verdict, retryable bool) {
	gaveUp := !a.wait.timedOut && callerGaveUp(a.req)
	switch {
	case a.uploadAtFault():
		return inconclusive, false
	case gaveUp && !a.circuit.showsHang(a, now) && !a.wasSlow(now):
		return inconclusive, false
	case gaveUp && cancelled(a.req):
		return failure, false // IsFailure is not asked: the error is the caller's own, and may be anything
	case !gaveUp && !isNetworkError(err) && isUnsendable(a.req):
		return inconclusive, false
	}
	retryable = a.circuit.cfg.IsFailure(nil, err)
	switch {
	case retryable && !gaveUp:
		return lostOrFailure(err), true
	case retryable || a.wasSlow(now):
		return failure, false
	}
	return success, false
}

// judgeBody judges a response body whose Read returned an error after waiting for the given time.
func (a *attempt) judgeBody(err error, waited time.Duration) verdict {
	switch {
	case a.uploadFailed.Load():
		return success
	case !callerGaveUp(a.req):
		return lostOrFailure(err)
	case cancelled(a.req) && !a.hasLength:
		return success // hanging up is how a quiet stream usually ends
	}
	longestRead := time.Duration(a.longestRead.Load())
	stall := max(a.circuit.overdue(), overdueFactor*longestRead)
	if !a.hasLength && (a.isEventStream || longestRead > 0) {
		stall = max(stall, minStreamStall)
	}
	if waited >= stall {
		return failure
	}
	return success
}

func (a *attempt) wasSlow(now time.Duration) bool {
	limit := a.circuit.cfg.SlowCall
	return limit > 0 && !a.wait.uploading && now-a.wait.since > limit
}

// uploadAtFault reports that the caller's body failed, or kept the attempt waiting until it was given up.
func (a *attempt) uploadAtFault() bool {
	return a.uploadFailed.Load() || a.wait.uploading && callerGaveUp(a.req)
}

// lostOrFailure tells the loss of a connection from a timeout or a failure to connect, which each
// call finds out for itself.
func lostOrFailure(err error) verdict {
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return failure
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return failure
	}
	return lost
}

// isNetworkError reports an error that only a connection, or the attempt to make one, can have caused.
func isNetworkError(err error) bool {
	_, ok := errors.AsType[net.Error](err)
	return ok || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// callerGaveUp reports that the request was cancelled or its deadline has passed. The error cannot
// tell: net/http returns the context's cause, which may be anything.
func callerGaveUp(req *http.Request) bool {
	deadline, ok := req.Context().Deadline()
	return ok && !time.Now().Before(deadline) || req.Context().Err() != nil || cancelled(req)
}

// cancelled reports that the caller withdrew the request, as opposed to its deadline passing.
func cancelled(req *http.Request) bool {
	ctx := req.Context()
	select {
	case <-req.Cancel: //nolint:staticcheck // deprecated, but net/http obeys it, and Client.Timeout closes it
		deadline, ok := ctx.Deadline()
		return !ok || time.Now().Before(deadline)
	default:
		return errors.Is(ctx.Err(), context.Canceled)
	}
}
