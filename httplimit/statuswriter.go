package httplimit

import (
	"bufio"
	"io"
	"net"
	"net/http"

	"github.com/sluice/sluice/internal/engine"
)

// A statusWriter notes the status that a handler sends. It keeps streaming, upgrades and sendfile
// working, both for type assertions and through http.ResponseController.
type statusWriter struct {
	http.ResponseWriter
	status  int // until written, the status of a body that comes without one
	written bool
}

func (w *statusWriter) WriteHeader(status int) {
	if final := status >= http.StatusOK || status == http.StatusSwitchingProtocols; final && !w.written {
		w.status, w.written = status, true
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) begin() {
	// An explicit 200 would stop some writers from sniffing the content type.
	if !w.written && w.status != http.StatusOK {
		w.WriteHeader(w.status)
	}
	w.written = true
}

func (w *statusWriter) Write(p []byte) (int, error) {
	w.begin()
	return w.ResponseWriter.Write(p)
}

func (w *statusWriter) ReadFrom(src io.Reader) (int64, error) {
	if !w.written && w.status != http.StatusOK {
		w.begin()
	}
	n, err := io.Copy(w.ResponseWriter, src)
	w.written = w.written || n > 0 // a source that fails at once leaves the status open
	return n, err
}

// CloseNotify is for Gin, whose streams assume it.
func (w *statusWriter) CloseNotify() <-chan bool { return engine.CloseNotify(w.ResponseWriter) }

func (w *statusWriter) Flush() { _ = w.FlushError() }

func (w *statusWriter) FlushError() error {
	w.begin()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *statusWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil && !w.written {
		w.status, w.written = http.StatusSwitchingProtocols, true
	}
	return conn, buffered, err
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
