package breaker

import (
	"bytes"
	"io"
	"net/http"
)

// Peek returns the first n bytes of the response's body, or all of a shorter one, and leaves the body
// to be read whole. It is meant for [Config.IsFailure], where the wait for those bytes counts toward
// Timeout. It returns nil for a nil response, and for an upgrade or an event stream, whose bytes may
// be long in coming. The result must not be changed.
func Peek(resp *http.Response, n int) []byte {
	if resp == nil || isEmpty(resp.Body) || resp.StatusCode == http.StatusSwitchingProtocols || isEventStream(resp) {
		return nil
	}
	start, err := io.ReadAll(io.LimitReader(resp.Body, int64(n)))
	resp.Body = &peeked{start: *bytes.NewReader(start), err: err, rest: resp.Body}
	return start
}

// A peeked body gives what Peek took from it, and then the rest.
type peeked struct {
	start bytes.Reader
	err   error // that ended the start, if any did
	rest  io.ReadCloser
}

func (p *peeked) Read(buf []byte) (int, error) {
	switch {
	case p.start.Len() > 0:
		return p.start.Read(buf)
	case p.err != nil:
		return 0, p.err
	}
	return p.rest.Read(buf)
}

func (p *peeked) Close() error { return p.rest.Close() }

// peekError returns the error with which the body broke off while IsFailure was looking at it, or nil.
func peekError(resp *http.Response) error {
	if p, ok := resp.Body.(*peeked); ok {
		return p.err
	}
	return nil
}
