package shedhttp

import (
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/respond"
)

// clientGrace is the time that a request may spend waiting for its client, over all of the body or in
// one write, before its slot goes to somebody else.
const clientGrace = 2 * time.Millisecond

// A Visit is a request that a Shedder has admitted. It sees to it that time spent waiting for the
// client neither holds a slot nor passes for the server's latency.
type Visit struct {
	mu     sync.Mutex // timers, and a handler that reads while it writes, share the permit
	permit core.Permit
	over   bool // the permit is released

	request, watched *http.Request
	body             visitBody
	writer           respond.Writer
	upload, download clientWait
	written          int
}

// A clientWait times the calls that block on the client in one direction.
type clientWait struct {
	spent   time.Duration
	since   time.Time // zero between calls
	lapsed  bool      // overdue was called during this call
	timer   *time.Timer
	overdue func(*Visit) // is called, with the lock held, when a call outlasts the grace
}

// End releases the permit.
func (v *Visit) End() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.release()
	if v.watched != v.request { // net/http removes the form's files, and outer middleware reads the route
		v.request.MultipartForm, v.request.Pattern = v.watched.MultipartForm, v.watched.Pattern
	}
}

// Request returns the request to hand on.
func (v *Visit) Request() *http.Request { return v.watched }

func (v *Visit) release() {
	v.permit.Release()
	v.over = true
}

func (v *Visit) pause() { v.permit.Pause() }

// Streaming frees the slot of a request that has become a stream.
func (v *Visit) Streaming() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.permit.ReleaseSlots()
	v.over = true
}

// Writer returns w, watched by the Visit.
func (v *Visit) Writer(w http.ResponseWriter) *respond.Writer {
	v.writer = respond.Writer{ResponseWriter: w, Status: http.StatusOK, Watcher: v}
	return &v.writer
}

// BeginSend starts to time a write of n bytes. If the client keeps it waiting, the work counts as done.
func (v *Visit) BeginSend(n int) {
	if v.written = min(v.written+n, respond.Unbuffered); v.written == respond.Unbuffered {
		v.download.spent = 0 // quick writes do not add up to a slow client
		v.begin(&v.download, (*Visit).release)
	}
}

// EndSend ends what BeginSend began.
func (v *Visit) EndSend() {
	if v.written == respond.Unbuffered {
		v.finish(&v.download)
	}
}

func (v *Visit) begin(w *clientWait, overdue func(*Visit)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.over {
		return
	}
	w.since, w.overdue = time.Now(), overdue
	switch left := clientGrace - w.spent; {
	case left <= 0:
		w.lapse(v)
	case w.timer == nil:
		w.timer = time.AfterFunc(left, func() { v.expire(w) })
	default:
		w.timer.Reset(left)
	}
}

func (v *Visit) expire(w *clientWait) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !w.since.IsZero() {
		w.lapse(v)
	}
}

func (w *clientWait) lapse(v *Visit) {
	w.lapsed = true
	w.overdue(v)
}

func (v *Visit) finish(w *clientWait) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if w.since.IsZero() {
		return
	}
	w.timer.Stop()
	w.spent += time.Since(w.since)
	w.since = time.Time{}
	if w.lapsed {
		w.lapsed = false
		v.permit.Resume()
	}
}

func (v *Visit) watchBody(r *http.Request) {
	v.request, v.watched = r, r
	if r.Body != nil && r.Body != http.NoBody {
		// A copy, because net/http looks at the body's type when it sends the header.
		v.watched, v.body = r.WithContext(r.Context()), visitBody{r.Body, v}
		v.watched.Body = &v.body
	}
}

// A visitBody sets the slot aside while the client is slow to send.
type visitBody struct {
	inner io.ReadCloser
	visit *Visit
}

func (b *visitBody) Read(p []byte) (int, error) {
	b.visit.begin(&b.visit.upload, (*Visit).pause)
	defer b.visit.finish(&b.visit.upload)
	return b.inner.Read(p)
}

// Close reads what is left of the body, so it too can wait for the client.
func (b *visitBody) Close() error {
	b.visit.begin(&b.visit.upload, (*Visit).pause)
	defer b.visit.finish(&b.visit.upload)
	return b.inner.Close()
}
