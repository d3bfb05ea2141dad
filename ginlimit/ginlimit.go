// Package ginlimit is Sluice's middleware for Gin. It works on an engine, a group or one route:
//
//	r.Use(ginlimit.PerIP(core.PerSecond(10)))
//
// A refusal aborts the request, and its error is in c.Errors for the logger.
package ginlimit

import (
	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/respond"
)

// A Rule applies a limiter to requests. [sluice.Rule] describes its fields.
type Rule = sluice.Rule[*gin.Context, func(*gin.Context, error)]

type refusalHandler = func(*gin.Context, error)

// HeaderStyle is [sluice.HeaderStyle].
type HeaderStyle = sluice.HeaderStyle

// The styles for Rule.Headers.
const (
	DraftHeaders      = sluice.DraftHeaders
	XRateLimitHeaders = sluice.XRateLimitHeaders
	BothHeaders       = sluice.BothHeaders
	NoHeaders         = sluice.NoHeaders
)

// PerIP gives each client address the limit. Behind a load balancer, name its range; see [IP].
// It panics on a bad limit or range.
func PerIP(l core.Limit, trustedProxies ...string) gin.HandlerFunc {
	return New(engine.PerIP[*gin.Context, refusalHandler](l, IP(trustedProxies...)))
}

// New returns middleware that applies the rules. It panics on a bad rule.
func New(rules ...Rule) gin.HandlerFunc { return middleware(engine.New(rules...)) }

func middleware(e *engine.Engine[*gin.Context, refusalHandler]) gin.HandlerFunc {
	return func(c *gin.Context) {
		var permits engine.Permits[*gin.Context]
		permits.Trail = &trailOf(c).limits
		mark := permits.Trail.Enter(c.FullPath())
		defer func() {
			permits.Trail.Leave(mark)
			permits.Release()
		}()
		if refusal := e.Admit(c, c.Request, c.Writer.Header(), &permits); refusal.Err != nil {
			refuse(c, refusal)
			return
		}
		if permits.Tightest.Found {
			w := &hookedWriter{ResponseWriter: c.Writer}
			w.x.Write(w.Header(), &permits.Tightest)
			defer w.x.Merge(w) // for a response with no body, which Gin sends last
			c.Writer = w
		}
		if permits.Settles() {
			nextAndSettle(c, &permits)
		} else {
			c.Next()
		}
	}
}

// Check applies the rule from inside a handler, for a key that only the handler knows, such as an
// account named in the body. The rule's Key, Settle and OnAdmitted are not called, but a Settle makes
// the charge provisional, for a handler that settles with Permit.SetCost.
//
// On an error the refusal has been written, and the handler only has to return. Otherwise it must
// release the Permit.
func Check(c *gin.Context, rule Rule, key string) (permit core.Permit, err error) {
	permit, refusal := engine.Check(c, c.Request, c.Writer.Header(), rule, key)
	if err = refusal.Err; err != nil {
		refuse(c, refusal)
	}
	return
}

func refuse(c *gin.Context, refusal respond.Refusal[refusalHandler]) {
	c.Abort()
	c.Status(refusal.Status)
	c.Errors = append(c.Errors, &gin.Error{Err: refusal.Err, Type: gin.ErrorTypePrivate}) // c.Error, without its reflection
	if refusal.Handler != nil {
		refusal.Handler(c, refusal.Err)
	}
	if !c.Writer.Written() && c.Writer.Status() == refusal.Status {
		refusal.Write(c.Writer)
	}
}
