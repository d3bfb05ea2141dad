package ginlimit

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/internal/respond"
)

// A hookedWriter is Gin's writer, with a call before each step that can decide the response's header.
type hookedWriter struct {
	gin.ResponseWriter
	x        respond.XRateLimit // is merged
	onStatus func(status int)   // may be nil
}

func (w *hookedWriter) before(status int) {
	if w.x.Merge(w); w.onStatus != nil {
		w.onStatus(status)
	}
}

func (w *hookedWriter) WriteHeader(status int) {
	if status >= http.StatusOK { // c.Render passes -1 for "unchanged"
		w.before(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *hookedWriter) WriteHeaderNow() {
	w.before(w.Status())
	w.ResponseWriter.WriteHeaderNow()
}

func (w *hookedWriter) Write(p []byte) (int, error) {
	w.before(w.Status())
	return w.ResponseWriter.Write(p)
}

func (w *hookedWriter) WriteString(s string) (int, error) {
	w.before(w.Status())
	return w.ResponseWriter.WriteString(s)
}

func (w *hookedWriter) Flush() {
	w.before(w.Status())
	w.ResponseWriter.Flush()
}

func (w *hookedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
