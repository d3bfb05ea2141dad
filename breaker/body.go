package breaker

import (
	"fmt"
	"io"
	"net/http"
)

// adoptBody makes the end of the response's body the end of the attempt.
func (a *attempt) adoptBody(resp *http.Response) {
	if isEmpty(resp.Body) {
		a.end(false)
		return
	}
	a.body, resp.Body = resp.Body, a
	if resp.StatusCode == http.StatusSwitchingProtocols {
		if conn, ok := a.body.(io.ReadWriter); ok {
			resp.Body = &upgraded{conn, a}
		}
	}
}

// Read reads the response body.
func (a *attempt) Read(p []byte) (int, error) {
	// A deadline that passes between reads was spent by the caller, not the upstream.
	inTime := a.req.Context().Err() == nil
	n, err := a.body.Read(p)
	if err != nil {
		a.end(err != io.EOF && inTime && !a.closed.Load() && !a.callerAtFault(err))
	}
	return n, err
}

// Close closes the response body. Not reading all of it is the caller's choice, and no failure.
func (a *attempt) Close() error {
	a.closed.Store(true)
	defer a.end(false)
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
