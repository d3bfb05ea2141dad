package shedhttp

import (
	"io"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/respond"
)

// A slow client must not hold a slot. While it is slow to send the body, the request's slot is set aside.
// Once it is slow to take the response, the work counts as done.

// clientGrace is the time that a request may spend waiting for its client, over all of the body or in
// one write, before its slot goes to somebody else.
const clientGrace = 2 * time.Millisecond

// A clientWait times the calls that block on the client in one direction.
type clientWait struct {
	visit   *Visit
	overdue func(*Visit) // is called, with the Visit locked, when a call outlasts the grace

	spent  time.Duration
	since  time.Time // zero between calls
	lapsed bool      // overdue was called during this call
	timer  *time.Timer
}

// begin precedes a call that may block on the client, and finish follows it.
func (w *clientWait) begin() {
	w.visit.mu.Lock()
	defer w.visit.mu.Unlock()
	if w.visit.permit == nil {
		return
	}
	w.since = time.Now()
	switch left := clientGrace - w.spent; {
	case left <= 0:
		w.lapse()
	case w.timer == nil:
		w.timer = time.AfterFunc(left, w.expire)
	default:
		w.timer.Reset(left)
	}
}

func (w *clientWait) expire() {
	w.visit.mu.Lock()
	defer w.visit.mu.Unlock()
	if !w.since.IsZero() && w.visit.permit != nil {
		w.lapse()
	}
}

func (w *clientWait) lapse() {
	w.lapsed = true
	w.overdue(w.visit)
}

func (w *clientWait) finish() {
	w.visit.mu.Lock()
	defer w.visit.mu.Unlock()
	if w.since.IsZero() {
		return
	}
	w.timer.Stop()
	w.spent += time.Since(w.since)
	if w.lapsed && w.visit.permit != nil {
		w.visit.permit.Resume()
	}
	w.since, w.lapsed = time.Time{}, false
}

// BeginSend implements respond.Watcher.
func (v *Visit) BeginSend(n int) {
	if v.written = int32(min(int(v.written)+n, respond.Unbuffered)); v.written < respond.Unbuffered {
		return
	}
	if v.download == nil {
		v.download = &clientWait{visit: v, overdue: (*Visit).release}
	}
	v.download.spent = 0 // quick writes do not add up to a slow client
	v.download.begin()
}

// EndSend implements respond.Watcher.
func (v *Visit) EndSend() {
	if v.download != nil {
		v.download.finish()
	}
}

// An upload stands in for a request's body, and times the reads.
//
// Once the grace is spent, each timed call makes the Shedder forget the request's time so far. So calls
// that cannot block must not be timed: a deferred Close or drain would hide all of the handler's work.
type upload struct {
	clientWait
	body    io.ReadCloser
	request *http.Request // a copy that has the upload as its body
	length  int64         // the declared one; 0 or less if unknown
	read    int64         // bytes so far
	ended   bool          // nothing more is to come from the client
}

func newUpload(v *Visit, r *http.Request) *upload {
	u := &upload{clientWait: clientWait{visit: v, overdue: func(v *Visit) { v.permit.Pause() }}, body: r.Body, length: r.ContentLength}
	// The original must keep its body, because net/http looks at that body's type when it sends the header.
	u.request = r.WithContext(r.Context())
	u.request.Body = u
	return u
}

func (u *upload) Read(p []byte) (int, error) {
	if u.ended {
		return u.body.Read(p)
	}
	u.begin()
	defer u.finish()
	n, err := u.body.Read(p)
	u.read += int64(n)
	u.ended = err == io.EOF || u.length > 0 && u.read == u.length
	return n, err
}

// Close reads what is left of the body, so it too can wait for the client. It seldom does, and so gets
// a grace of its own.
func (u *upload) Close() error {
	u.visit.mu.Lock()
	u.spent = 0
	u.visit.mu.Unlock()
	u.begin()
	defer u.finish()
	return u.body.Close()
}
