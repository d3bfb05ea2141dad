package shedhttp

import (
	"errors"
	"net"
	"net/http"
	"sync"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/respond"
)

// A Visit is a request that a Shedder has admitted. It tells the Shedder how the request ended, and sees
// to it that time spent waiting for the client neither holds a slot nor passes for the server's latency.
//
// A Visit may be used after End, because outer middleware can still write through its Writer.
type Visit struct {
	mu     sync.Mutex   // timers, and a handler that reads while it writes, share the permit
	permit *core.Permit // from sparePermits; nil once released

	request   *http.Request
	upload    *upload // nil if the request has no body
	writer    respond.Writer
	download  *clientWait // nil until a write may reach the network
	written   int32       // bytes of the response, counted up to respond.Unbuffered
	succeeded bool        // false until the handler has returned
	declined  bool        // it was answered with an error
}

// sparePermits keeps a Permit, which is larger than all the rest of a Visit, off each request's allocations.
var sparePermits = sync.Pool{New: func() any { return new(core.Permit) }}

// Request returns the request to hand on.
func (v *Visit) Request() *http.Request {
	if v.upload != nil {
		return v.upload.request
	}
	return v.request
}

// Writer returns w, watched by the Visit.
func (v *Visit) Writer(w http.ResponseWriter) *respond.Writer {
	v.writer.ResponseWriter, v.writer.Status, v.writer.Watcher = w, http.StatusOK, v
	return &v.writer
}

// Returned notes that the handler has returned, and not panicked. Status is what the framework knows of
// the response's status, and err what the handler left to an error handler. Of errors that name no status
// only a timeout is a failure: the error handler may well make a 404 of any other.
func (v *Visit) Returned(status int, err error) {
	v.declined = status >= http.StatusBadRequest || err != nil
	v.succeeded = status < http.StatusInternalServerError && (err == nil || !isTimeout(err))
}

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err) // which context.DeadlineExceeded is too
	return ok && netErr.Timeout()
}

// End releases the permit. The work has failed if the handler panicked, met a server error or a timeout,
// or gave up without a word on a client that had gone.
func (v *Visit) End() {
	failed := !v.succeeded || !v.writer.Written && v.request.Context().Err() != nil
	v.mu.Lock()
	switch {
	case v.permit == nil:
	case failed:
		v.permit.Fail()
	case v.declined:
		v.permit.Decline()
	}
	v.release()
	v.mu.Unlock()
	if v.upload != nil { // net/http removes the form's files, and outer middleware reads the route
		v.request.MultipartForm, v.request.Pattern = v.upload.request.MultipartForm, v.upload.request.Pattern
	}
}

// Detach frees the slot of a request that goes on as something else, such as a stream. The Shedder learns
// nothing from it.
func (v *Visit) Detach() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.permit != nil {
		v.permit.ReleaseSlots()
		v.release()
	}
}

// Streaming implements respond.Watcher.
func (v *Visit) Streaming() { v.Detach() }

// release needs v.mu held.
func (v *Visit) release() {
	if v.permit != nil {
		v.permit.Release()
		sparePermits.Put(v.permit)
		v.permit = nil
	}
}
