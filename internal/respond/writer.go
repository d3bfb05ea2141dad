package respond

import (
	"bufio"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"
)

// A Writer wraps a ResponseWriter to learn what a handler does with it. It keeps streaming, upgrades
// and sendfile working, both for type assertions and through http.ResponseController.
type Writer struct {
	http.ResponseWriter
	// Status is the status that was sent. Until Written, it is the one to send if the body begins
	// without a call to WriteHeader.
	Status  int
	Written bool
	// Watcher may be nil.
	Watcher Watcher

	x *XRateLimit // nil unless from NewMergingWriter
}

// A Watcher is told when a response may have to wait for its client.
type Watcher interface {
	// BeginSend and EndSend surround each call that writes n bytes of the body. N is Unbuffered for a
	// call that reaches the network however little it writes.
	BeginSend(n int)
	EndSend()
	// Streaming is called when the response becomes an event stream, or its connection is hijacked.
	Streaming()
}

// Unbuffered is more bytes than net/http holds back before it writes to the network.
const Unbuffered = 2049

// WriteHeader implements http.ResponseWriter.
func (w *Writer) WriteHeader(status int) {
	w.MergeHeaders()
	if final := status >= http.StatusOK || status == http.StatusSwitchingProtocols; final && !w.Written {
		w.Status, w.Written = status, true
	}
	w.ResponseWriter.WriteHeader(status)
}

// beginSend precedes each write of the body, and endSend follows it.
func (w *Writer) beginSend(n int) {
	w.MergeHeaders()
	if !w.Written && w.Status != http.StatusOK { // an explicit 200 would stop some writers from sniffing the content type
		w.WriteHeader(w.Status)
	}
	if w.Watcher != nil {
		w.Watcher.BeginSend(n)
	}
}

func (w *Writer) endSend() {
	if w.Watcher != nil {
		w.Watcher.EndSend()
	}
}

func (w *Writer) Write(p []byte) (int, error) {
	w.beginSend(len(p))
	defer w.endSend()
	w.Written = true
	return w.ResponseWriter.Write(p)
}

// WriteString implements io.StringWriter.
func (w *Writer) WriteString(s string) (int, error) {
	w.beginSend(len(s))
	defer w.endSend()
	w.Written = true
	return io.WriteString(w.ResponseWriter, s)
}

// ReadFrom implements io.ReaderFrom.
func (w *Writer) ReadFrom(src io.Reader) (int64, error) {
	if w.Watcher != nil && !isFile(src) { // copy write by write, or a slow source would pass for a slow client
		return io.Copy(struct{ io.Writer }{w}, src)
	}
	w.beginSend(Unbuffered)
	defer w.endSend()
	n, err := io.Copy(w.ResponseWriter, src)
	w.Written = w.Written || n > 0 // after a source that fails at once, the handler can still choose the status
	return n, err
}

func isFile(src io.Reader) bool {
	if limited, ok := src.(*io.LimitedReader); ok {
		src = limited.R
	}
	_, ok := src.(fs.File)
	return ok
}

// Flush implements http.Flusher.
func (w *Writer) Flush() { _ = w.FlushError() }

// FlushError is Flush for http.ResponseController.
func (w *Writer) FlushError() error {
	if w.Watcher != nil && isEventStream(w.Header()) {
		w.Watcher.Streaming()
	}
	w.beginSend(Unbuffered)
	defer w.endSend()
	w.Written = true
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func isEventStream(header http.Header) bool {
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream")
}

// Hijack implements http.Hijacker.
func (w *Writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return conn, buffered, err
	}
	if !w.Written {
		w.Status, w.Written = http.StatusSwitchingProtocols, true
	}
	if w.Watcher != nil {
		w.Watcher.Streaming()
	}
	return conn, buffered, nil
}

// CloseNotify is for Gin, whose streams assume that every writer has it. The channel is nil if the
// wrapped writer has none.
func (w *Writer) CloseNotify() <-chan bool {
	if notifier, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}

// Unwrap serves http.ResponseController.
func (w *Writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
