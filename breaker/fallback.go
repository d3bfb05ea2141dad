package breaker

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// fallBack offers Fallback an error, or a response that FallbackOn picks, and returns the call's result.
func (t *Transport) fallBack(req *http.Request, last result) (*http.Response, error) {
	if last.err == nil && t.cfg.FallbackOn == nil {
		return last.resp, nil
	}
	stands := false
	defer func() {
		if !stands {
			closeResponse(last.resp)
		}
	}()

	cause := last.err
	if cause == nil {
		if stands = !t.cfg.FallbackOn(last.resp); stands {
			return last.resp, nil
		}
		wait, _ := retryAfter(last.resp.Header, time.Now())
		cause = &StatusError{Key: last.attempt.circuit.key, StatusCode: last.resp.StatusCode, RetryAfter: wait}
		// The response is kept in case Fallback declines, but Fallback may need its place or its permit.
		last.attempt.release()
	}
	given, err := t.cfg.Fallback(resendable(req), cause)
	switch {
	case err != nil:
		closeResponse(given)
		return nil, err
	case given == nil:
		stands = true
		return last.resp, last.err
	}
	return completed(given, req), nil
}

// resendable returns a copy of a request that has been sent, with its body ready to be sent again.
func resendable(req *http.Request) *http.Request {
	again := req.Clone(req.Context())
	again.RequestURI = "" // a proxy's request has one, which http.Client rejects
	if !isEmpty(req.Body) {
		again.Body = &lazyBody{get: req.GetBody}
	}
	return again
}

// A lazyBody opens a request's body anew when it is first read, so a Fallback that has no use for
// it has nothing to close.
type lazyBody struct {
	get func() (io.ReadCloser, error) // may be nil

	once sync.Once // a transport may call Close during a Read
	body io.ReadCloser
	err  error
}

func (b *lazyBody) Read(p []byte) (int, error) {
	b.once.Do(func() {
		if b.get == nil {
			b.err = errors.New("breaker: the request's body is spent, and it has no GetBody")
			return
		}
		b.body, b.err = b.get()
	})
	if b.err != nil {
		return 0, b.err
	}
	return b.body.Read(p)
}

func (b *lazyBody) Close() error {
	b.once.Do(func() { b.err = http.ErrBodyReadAfterClose })
	if b.err != nil {
		return nil
	}
	return b.body.Close()
}

// completed returns a copy of Fallback's response in which a literal with only a status is safe to use.
// It is a copy because Fallback may return the same response to every call.
func completed(given *http.Response, req *http.Request) *http.Response {
	resp := *given
	if resp.Request == nil {
		resp.Request = req
	}
	if resp.Header = resp.Header.Clone(); resp.Header == nil {
		resp.Header = make(http.Header)
	}
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	return &resp
}
