package ginlimit

import (
	"bufio"
	"net"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/respond"
	"github.com/sluice/sluice/internal/shedhttp"
)

// A ShedRule applies overload protection to requests. [sluice.ShedRule] describes its fields.
type ShedRule = sluice.ShedRule[*gin.Context, func(*gin.Context, error)]

// Shed returns overload protection that needs no tuning, with a Shedder of its own. It answers 503
// to the requests that the service cannot bear.
func Shed() gin.HandlerFunc { return ShedWith(ShedRule{}) }

// ShedWith is [Shed] with a Shedder that can be watched or shared, priorities, or exemptions.
func ShedWith(rule ShedRule) gin.HandlerFunc {
	shed := shedhttp.New(rule)
	return func(c *gin.Context) {
		visit, refusal := shed.Admit(c, c.Request, c.Writer.Header())
		if refusal.Err != nil {
			refuse(c, refusal)
			return
		}
		if visit != nil {
			defer visit.End()
			c.Request = visit.Request()
			c.Writer = &visitWriter{c.Writer, visit.Writer(c.Writer)}
		}
		c.Next()
	}
}

// A visitWriter is Gin's writer, with the calls that a Visit watches sent through it.
type visitWriter struct {
	gin.ResponseWriter
	watched *respond.Writer
}

func (w *visitWriter) Write(p []byte) (int, error)                  { return w.watched.Write(p) }
func (w *visitWriter) WriteString(s string) (int, error)            { return w.watched.WriteString(s) }
func (w *visitWriter) Flush()                                       { w.watched.Flush() }
func (w *visitWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) { return w.watched.Hijack() }
func (w *visitWriter) Unwrap() http.ResponseWriter                  { return w.ResponseWriter }
