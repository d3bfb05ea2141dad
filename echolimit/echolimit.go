// Package echolimit is Sluice's middleware for Echo v4. It works on an engine, a group or one route:
//
//	g.Use(echolimit.PerIP(core.PerSecond(10)))
//
// A refusal is returned as an [*echo.HTTPError] that wraps the limiter's error, for Echo's error
// handler to write. Package echo5 is the same for Echo v5.
package echolimit

import (
	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/respond"
)

// A Rule applies a limiter to requests. [sluice.Rule] describes its fields.
type Rule = sluice.Rule[echo.Context, func(echo.Context, error) error]

type refusalHandler = func(echo.Context, error) error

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
func PerIP(l core.Limit, trustedProxies ...string) echo.MiddlewareFunc {
	return New(engine.PerIP[echo.Context, refusalHandler](l, IP(trustedProxies...)))
}

// New returns middleware that applies the rules. It panics on a bad rule.
func New(rules ...Rule) echo.MiddlewareFunc { return middleware(engine.New(rules...)) }

func middleware(e *engine.Engine[echo.Context, refusalHandler]) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			var permits engine.Permits[echo.Context]
			defer permits.Release()
			if refusal := e.Admit(c, c.Request(), c.Response().Header(), &permits); refusal.Err != nil {
				return refuse(c, refusal)
			}
			if permits.Tightest.Found {
				w := respond.NewMergingWriter(c.Response().Writer, &permits.Tightest)
				defer w.MergeHeaders() // for a handler that writes nothing
				c.Response().Writer = w
			}
			if permits.Settles() {
				return nextAndSettle(next, c, &permits)
			}
			return next(c)
		}
	}
}

// nextAndSettle runs the handler, and settles however it ends. If the handler leaves the answer to the
// error handler, that is when the status is written.
func nextAndSettle(next echo.HandlerFunc, c echo.Context, permits *engine.Permits[echo.Context]) (err error) {
	response, panicked := c.Response(), true
	defer func() {
		if err != nil && !response.Committed && !permits.ClientGone() {
			settle := permits.SettleLater()
			response.Before(func() { settle(c, response.Status, false) })
			return
		}
		permits.Settle(c, engine.Outcome{Status: response.Status, Written: response.Committed, Panicked: panicked})
	}()
	err = next(c)
	panicked = false
	return err
}

// Check applies the rule from inside a handler, for a key that only the handler knows, such as an
// account named in the body. The rule's Key, Settle and OnAdmitted are not called, but a Settle makes
// the charge provisional, for a handler that settles with Permit.SetCost.
//
// On an error the handler must return it. Otherwise it must release the Permit.
func Check(c echo.Context, rule Rule, key string) (permit core.Permit, err error) {
	permit, refusal := engine.Check(c, c.Request(), c.Response().Header(), rule, key)
	if refusal.Err != nil {
		if err = refuse(c, refusal); err == nil {
			err = httpError(c, refusal) // OnRefused has answered, but the handler must still stop
		}
	}
	return
}

func refuse(c echo.Context, refusal respond.Refusal[refusalHandler]) error {
	if refusal.Handler != nil {
		c.Response().Status = refusal.Status
		if err := refusal.Handler(c, refusal.Err); err != nil || c.Response().Committed {
			return err
		}
	}
	return httpError(c, refusal)
}

// httpError has a string for its message, as error handlers expect. Echo's own handler prefers the
// HTTPError inside, and so sends the problem.
func httpError(c echo.Context, refusal respond.Refusal[refusalHandler]) error {
	e := &struct { // in one allocation
		outer, inner echo.HTTPError
		problem      respond.Problem
	}{problem: refusal.For(c.Response().Header())}
	e.inner = echo.HTTPError{Code: refusal.Status, Message: &e.problem, Internal: refusal.Err}
	e.outer = echo.HTTPError{Code: refusal.Status, Message: e.problem.Title, Internal: &e.inner}
	return &e.outer
}
