package breaker

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"time"
)

// maxKeptBody bounds the response body that is read and kept while a retry waits.
const maxKeptBody = 64 << 10

// retry follows a call's first attempt with as many more as are allowed, and returns the last result.
func (t *Transport) retry(req *http.Request, last result) result {
	last.attempt.circuit.budget.earn()
	ctx := req.Context()
	backoff := t.cfg.Backoff
	for range t.cfg.Retries {
		if !last.attempt.retryable || !isRepeatable(req) {
			break
		}
		backoff = min(backoff, t.cfg.MaxOpenFor)
		wait, ok := t.planRetry(ctx, last, backoff)
		if !ok {
			break
		}
		again, err := rewind(req)
		if err != nil {
			break
		}
		kept := last.setAsideFor(ctx, wait)
		next := t.try(again, true)
		if next.attempt == nil {
			// The upstream's own answer says more than our refusal to ask again.
			if kept && ctx.Err() == nil {
				break
			}
			return next
		}
		last, backoff = next, 2*backoff
	}
	return last
}

// planRetry returns how long to wait before the next attempt, or false if there is to be none.
func (t *Transport) planRetry(ctx context.Context, last result, backoff time.Duration) (time.Duration, bool) {
	a := last.attempt
	wait := backoff - rand.N(backoff/2)
	if last.resp != nil {
		asked, _ := retryAfter(last.resp.Header, time.Now())
		wait = max(wait, asked)
	}
	if circuit := a.circuit.snapshot(); a.paused {
		wait = max(wait, circuit.TimeLeft)
	} else if circuit.State != Closed {
		return 0, false
	}
	if deadline, ok := ctx.Deadline(); wait > t.cfg.MaxOpenFor || ok && wait >= time.Until(deadline) {
		return 0, false
	}
	return wait, a.circuit.budget.spend()
}

// isRepeatable reports whether sending the request twice is both harmless and possible.
func isRepeatable(req *http.Request) bool {
	if !isEmpty(req.Body) && req.GetBody == nil {
		return false
	}
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return req.Header.Get("Idempotency-Key") != "" || req.Header.Get("X-Idempotency-Key") != ""
}

// rewind returns the request with a fresh body.
func rewind(req *http.Request) (*http.Request, error) {
	if isEmpty(req.Body) {
		return req, nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil, err
	}
	again := *req
	again.Body = body
	return &again, nil
}

// setAsideFor waits until the time for a retry has come or ctx is done. Meanwhile it moves the
// response's body to memory, which frees its connection and its place in MaxInFlight for the retry.
// It reports whether the result is still whole, and so fit to return: a long or slow body is cut off.
func (r result) setAsideFor(ctx context.Context, wait time.Duration) (whole bool) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	defer func() { <-waiting.Done() }()
	if r.resp == nil || isEmpty(r.resp.Body) {
		return true
	}
	defer r.resp.Body.Close()
	if r.resp.StatusCode == http.StatusSwitchingProtocols { // no context can interrupt its reads
		return false
	}
	stop := context.AfterFunc(waiting, func() { r.attempt.end(success) })
	defer stop()
	body, err := io.ReadAll(io.LimitReader(r.resp.Body, maxKeptBody+1))
	r.resp.Body = io.NopCloser(bytes.NewReader(body))
	return err == nil && len(body) <= maxKeptBody
}
