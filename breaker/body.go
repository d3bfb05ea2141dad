package breaker

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// adoptBody makes the end of the response's body the end of the attempt.
func (a *attempt) adoptBody(resp *http.Response) {
	if resp.ProtoMajor >= 2 && (resp.StatusCode == http.StatusNoContent ||
		resp.StatusCode == http.StatusNotModified || a.req.Method == http.MethodHead) {
		// Over HTTP/1 these come with http.NoBody, so callers get used to not closing them.
		closeBody(resp.Body)
		resp.Body = http.NoBody
	}
	if isEmpty(resp.Body) {
		a.end(success)
		return
	}
	a.hasLength, a.isEventStream = resp.ContentLength > 0, isEventStream(resp)
	a.body, resp.Body = resp.Body, a
	if resp.StatusCode == http.StatusSwitchingProtocols {
		if conn, ok := a.body.(io.ReadWriter); ok {
			resp.Body = &upgraded{conn, a}
			return // the connection outlives the request's context
		}
	}
	if ctx := a.req.Context(); (a.circuit.cfg.MaxInFlight > 0 || a.permit != nil) && ctx.Done() != nil {
		// The request is over when its context is, whether or not anybody closes the body.
		a.stopWatch = context.AfterFunc(ctx, a.release)
	}
}

// Read reads the response body, and times the wait, so that a stream that stalled can be told from
// one that was flowing when its caller gave up.
func (a *attempt) Read(p []byte) (int, error) {
	began := a.circuit.now()
	n, err := a.body.Read(p)
	if err == io.EOF {
		a.end(success)
		return n, err
	}
	waited := a.circuit.now() - began
	switch {
	case err != nil:
		a.end(a.judgeBody(err, waited))
	case int64(waited) >= a.longestRead.Load():
		a.longestRead.Store(int64(waited) + 1)
	}
	return n, err
}

// Close closes the response body. Not reading all of it is the caller's choice, and no failure.
func (a *attempt) Close() error {
	// The verdict comes first, because closing makes a Read that is under way fail.
	if !a.ended.Swap(true) {
		defer a.finish(success)
	}
	return a.body.Close()
}

// An upgraded body is the connection that a 101 response hands over. It is no longer HTTP, so its
// errors are not counted, and it is in flight until it is closed.
type upgraded struct {
	io.ReadWriter
	io.Closer
}

// CloseWrite passes on a half-close, which httputil.ReverseProxy relies on.
func (u *upgraded) CloseWrite() error {
	if conn, ok := u.ReadWriter.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return fmt.Errorf("breaker: CloseWrite: %w", http.ErrNotSupported)
}

func isEventStream(resp *http.Response) bool {
	types := resp.Header["Content-Type"]
	return len(types) > 0 && strings.HasPrefix(types[0], "text/event-stream")
}

func isEmpty(body io.ReadCloser) bool { return body == nil || body == http.NoBody }

func closeBody(body io.ReadCloser) {
	if body != nil {
		body.Close()
	}
}

func closeResponse(resp *http.Response) {
	if resp != nil {
		closeBody(resp.Body)
	}
}
