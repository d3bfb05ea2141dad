package engine

import (
	"bufio"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"
)

// Writer returns w, watched by the Visit. It keeps streaming, upgrades and sendfile working, both
// for type assertions and through http.ResponseController.
func (v *Visit) Writer(w http.ResponseWriter) *VisitWriter {
	v.writer = VisitWriter{w, v}
	return &v.writer
}

// A VisitWriter tells its Visit when the response waits for the client or becomes a stream.
type VisitWriter struct {
	http.ResponseWriter
	visit *Visit
}

func (w *VisitWriter) Write(p []byte) (n int, err error) {
	w.visit.send(len(p), func() { n, err = w.ResponseWriter.Write(p) })
	return n, err
}

// WriteString implements io.StringWriter.
func (w *VisitWriter) WriteString(s string) (n int, err error) {
	w.visit.send(len(s), func() { n, err = io.WriteString(w.ResponseWriter, s) })
	return n, err
}

// ReadFrom implements io.ReaderFrom.
func (w *VisitWriter) ReadFrom(src io.Reader) (n int64, err error) {
	if !isFile(src) { // a wait for the source is the server's, so only the writes are timed
		return io.Copy(struct{ io.Writer }{w}, src)
	}
	w.visit.sendAll(func() { n, err = io.Copy(w.ResponseWriter, src) })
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
func (w *VisitWriter) Flush() { _ = w.FlushError() }

// FlushError is Flush for http.ResponseController.
func (w *VisitWriter) FlushError() (err error) {
	mediaType, _, _ := strings.Cut(w.Header().Get("Content-Type"), ";")
	if strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream") {
		w.visit.detach()
	}
	w.visit.sendAll(func() { err = http.NewResponseController(w.ResponseWriter).Flush() })
	return err
}

// Hijack implements http.Hijacker.
func (w *VisitWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.visit.detach()
	}
	return conn, buffered, err
}

// CloseNotify is for Gin, whose streams assume it.
func (w *VisitWriter) CloseNotify() <-chan bool { return CloseNotify(w.ResponseWriter) }

// CloseNotify returns w's channel for a client that has gone, or nil if it has none.
func CloseNotify(w http.ResponseWriter) <-chan bool {
	if notifier, ok := w.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}

// Unwrap serves http.ResponseController.
func (w *VisitWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
