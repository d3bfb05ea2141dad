package ginlimit

import (
	"bufio"
	"net"
	"net/http"
	"slices"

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
	guard := shedhttp.New(rule, Route)
	return func(c *gin.Context) {
		trail := trailOf(c)
		for _, outer := range trail.visits {
			if outer.guard == guard { // HandleContext has rerouted the request, which must not wait for itself
				outer.visit.Detach()
			}
		}
		visit, refusal := guard.Admit(c, c.Request, c.Writer.Header())
		if refusal.Err != nil {
			refuse(c, refusal)
			return
		}
		if visit == nil {
			return
		}
		trail.visits = append(trail.visits, guardedVisit{guard, visit})
		defer func() {
			trail.visits = slices.Delete(trail.visits, len(trail.visits)-1, len(trail.visits))
			visit.End()
		}()
		c.Request = visit.Request()
		c.Writer = &visitWriter{c.Writer, visit.Writer(c.Writer)}
		c.Next()
		var err error
		if last := c.Errors.Last(); last != nil && !c.Writer.Written() {
			err = last
		}
		visit.Returned(c.Writer.Status(), err)
	}
}

type guardedVisit struct {
	guard *shedhttp.Guard[*gin.Context, refusalHandler]
	visit *shedhttp.Visit
}

// A visitWriter is Gin's writer, with the calls that a Visit watches sent through it.
type visitWriter struct {
	gin.ResponseWriter
	watched *respond.Writer
}

func (w *visitWriter) WriteHeader(status int)                       { w.watched.WriteHeader(status) }
func (w *visitWriter) Write(p []byte) (int, error)                  { return w.watched.Write(p) }
func (w *visitWriter) WriteString(s string) (int, error)            { return w.watched.WriteString(s) }
func (w *visitWriter) Flush()                                       { w.watched.Flush() }
func (w *visitWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) { return w.watched.Hijack() }
func (w *visitWriter) Unwrap() http.ResponseWriter                  { return w.ResponseWriter }
