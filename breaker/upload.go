package breaker

import (
	"io"
	"net/http"
	"sync/atomic"
)

// smallBody is a size that socket buffers take at once.
const smallBody = 64 << 10

// isStreamed reports whether sending the request's body can take time or fail. A small one in memory,
// as http.NewRequest sets up for bytes and strings, is best left unwrapped: net/http knows those types
// and sends them in one packet with the headers.
func isStreamed(req *http.Request) bool {
	if isEmpty(req.Body) {
		return false
	}
	_, inMemory := req.Body.(io.WriterTo)
	return !inMemory || req.GetBody == nil || req.ContentLength <= 0 || req.ContentLength > smallBody
}

// followUpload wraps the body of the outgoing request, and any that net/http takes to resend it on a
// new connection.
func (a *attempt) followUpload(out *http.Request) {
	out.Body = &upload{body: out.Body, attempt: a}
	if getBody := out.GetBody; getBody != nil {
		out.GetBody = func() (io.ReadCloser, error) {
			body, err := getBody()
			if err != nil {
				return nil, err
			}
			return &upload{body: body, attempt: a}, nil
		}
	}
}

// An upload is a request body that stops its attempt's clock while the caller is being waited for,
// and notes when the caller is to blame for the attempt's failure.
type upload struct {
	body    io.ReadCloser
	attempt *attempt
	size    int64 // read so far
	closed  atomic.Bool
}

func (u *upload) Read(p []byte) (int, error) {
	a := u.attempt
	a.circuit.pauseWait(a)
	defer a.circuit.resumeWait(a)
	wasWanted := a.req.Context().Err() == nil
	n, err := u.body.Read(p)
	u.size += int64(n)

	// A transport that has lost its connection closes the body, and the error that follows is its own.
	broke := err != nil && err != io.EOF && !u.closed.Load()
	declared := a.req.ContentLength
	wrongLength := declared > 0 && (u.size > declared || err == io.EOF && u.size < declared)
	tooSlow := wasWanted && a.req.Context().Err() != nil
	if broke || wrongLength || tooSlow {
		a.uploadFailed.Store(true)
	}
	return n, err
}

func (u *upload) Close() error {
	u.closed.Store(true)
	return u.body.Close()
}
