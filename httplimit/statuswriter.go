package httplimit

import (
	"bufio"
	"io"
	"net"
	"net/http"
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
	w.begin()
	return io.Copy(w.ResponseWriter, src)
}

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
