package breaker

import (
	"context"
	"net/http"
	"sync"
	"time"
)

// A watch times an attempt's wait for the upstream, leaving out the time that goes to an upload. A
// nil watch does nothing.
type watch struct {
	req               http.Request // the copy that is sent
	timeout, slowCall time.Duration
	cancel            context.CancelFunc // nil if nothing needs to cut the attempt short

	mu           sync.Mutex
	timer        *time.Timer // nil without a timeout
	waitingSince time.Time   // kept only for slowCall
	stopped      bool
	timedOut     bool
	uploading    bool // the transport is waiting for the caller's body
	uploadFailed bool
}

// newWatch starts a watch, or returns nil if the request needs none. That is so by default for one with
// a deadline and no streamed body, and saves it a timer, a context and a copy.
func newWatch(req *http.Request, cfg *Config) *watch {
	ctx := req.Context()
	timeout := cfg.Timeout
	if timeout == 0 {
		if _, ok := ctx.Deadline(); !ok {
			timeout = defaultTimeout
		}
	}
	cancellable := timeout > 0 || cfg.Retries > 0 // a retry cuts short the response it replaces
	streamed := isStreamed(req)
	if !cancellable && !streamed && cfg.SlowCall == 0 {
		return nil
	}

	w := &watch{timeout: timeout, slowCall: cfg.SlowCall}
	if cancellable {
		ctx, w.cancel = context.WithCancel(ctx)
	}
	w.req = *req.WithContext(ctx)
	if streamed {
		w.followUpload()
	}
	if w.slowCall > 0 {
		w.waitingSince = time.Now()
	}
	if timeout > 0 {
		w.timer = time.AfterFunc(timeout, w.expire)
	}
	return w
}

func (w *watch) expire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped && !w.uploading {
		w.timedOut = true
		w.cancel()
	}
}

// beginRead stops the clock while the transport waits for the caller's body.
func (w *watch) beginRead() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.uploading = true
}

// endRead starts the clock anew.
func (w *watch) endRead(failed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.uploading = false
	w.uploadFailed = w.uploadFailed || failed
	if w.slowCall > 0 {
		w.waitingSince = time.Now()
	}
	if w.timer != nil && !w.stopped {
		w.timer.Reset(w.timeout)
	}
}

// stop ends the timing and says how it came out.
func (w *watch) stop() (slow, timedOut bool) {
	if w == nil {
		return false, false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	if w.timer != nil {
		w.timer.Stop()
	}
	return w.slowCall > 0 && !w.uploading && time.Since(w.waitingSince) > w.slowCall, w.timedOut
}

// uploadAtFault reports that the caller's body failed, or kept the attempt waiting past its deadline.
func (w *watch) uploadAtFault() bool {
	if w == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.uploadFailed || w.uploading && w.req.Context().Err() != nil
}

// release frees the attempt's context, which cuts off whatever is left of its response.
func (w *watch) release() {
	if w != nil && w.cancel != nil {
		w.cancel()
	}
}
