package breaker

import (
	"context"
	"errors"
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

// followUpload wraps the request's body, and any that net/http takes to resend it on a new connection.
func (w *watch) followUpload() {
	w.req.Body = &upload{body: w.req.Body, watch: w}
	if getBody := w.req.GetBody; getBody != nil {
		w.req.GetBody = func() (io.ReadCloser, error) {
			body, err := getBody()
			if err != nil {
				return nil, err
			}
			return &upload{body: body, watch: w}, nil
		}
	}
}

// An upload is a request body that tells its watch of its progress.
type upload struct {
	body   io.ReadCloser
	watch  *watch
	closed atomic.Bool
}

func (u *upload) Read(p []byte) (int, error) {
	ctx := u.watch.req.Context()
	inTime := ctx.Err() == nil
	u.watch.beginRead()
	n, err := u.body.Read(p)
	// A transport that has lost its connection closes the body, and the error that follows is its own.
	broke := err != nil && err != io.EOF && !u.closed.Load()
	late := inTime && errors.Is(ctx.Err(), context.DeadlineExceeded)
	u.watch.endRead(broke || late)
	return n, err
}

func (u *upload) Close() error {
	u.closed.Store(true)
	return u.body.Close()
}
