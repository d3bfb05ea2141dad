// Package echo5 is Sluice's middleware for Echo v5. It works on an engine, a group or one route:
//
//	g.Use(echo5.PerIP(core.PerSecond(10)))
//
// A refusal is returned as an error for Echo's error handler to write. It has the status code, and
// wraps an [*echo.HTTPError] and the limiter's error.
package echo5

import (
	"net/http"

	"github.com/labstack/echo/v5"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/respond"
)

// A Rule applies a limiter to requests. [sluice.Rule] describes its fields.
type Rule = sluice.Rule[*echo.Context, func(*echo.Context, error) error]

type refusalHandler = func(*echo.Context, error) error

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
	return New(engine.PerIP[*echo.Context, refusalHandler](l, IP(trustedProxies...)))
}

// New returns middleware that applies the rules. It panics on a bad rule.
func New(rules ...Rule) echo.MiddlewareFunc { return middleware(engine.New(rules...)) }

func middleware(e *engine.Engine[*echo.Context, refusalHandler]) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c *echo.Context) error {
			var permits engine.Permits[*echo.Context]
			defer permits.Release()
			if refusal := e.Admit(c, c.Request(), c.Response().Header(), &permits); refusal.Err != nil {
				return refuse(c, refusal)
			}
			if permits.Tightest.Found {
				defer writeXRateLimit(c, &permits.Tightest).MergeHeaders() // for a handler that writes nothing
			}
			if permits.Settles() {
				return nextAndSettle(next, c, &permits)
			}
			return next(c)
		}
	}
}

// writeXRateLimit sets the headers, and has them merged with any that the handler adds.
func writeXRateLimit(c *echo.Context, tightest *respond.Tightest) *respond.Writer {
	response, err := echo.UnwrapResponse(c.Response())
	if err != nil {
		w := respond.NewMergingWriter(c.Response(), tightest)
		c.SetResponse(w)
		return w
	}
	w := respond.NewMergingWriter(response.ResponseWriter, tightest)
	response.ResponseWriter = w
	return w
}

// nextAndSettle runs the handler, and settles however it ends. If the handler leaves the answer to the
// error handler, that is when the status is written.
func nextAndSettle(next echo.HandlerFunc, c *echo.Context, permits *engine.Permits[*echo.Context]) (err error) {
	watch, panicked := watchStatus(c, http.StatusOK), true
	defer func() {
		status, written := watch.end(c)
		if err == nil || written || permits.ClientGone() {
			permits.Settle(c, engine.Outcome{Status: status, Written: written, Panicked: panicked})
			return
		}
		settle, response := permits.SettleLater(), watch.response
		if response == nil { // the error handler's answer cannot be seen
			settle(c, http.StatusInternalServerError, true)
			return
		}
		response.Before(func() { settle(c, response.Status, false) })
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
func Check(c *echo.Context, rule Rule, key string) (permit core.Permit, err error) {
	permit, refusal := engine.Check(c, c.Request(), c.Response().Header(), rule, key)
	if refusal.Err != nil {
		if err = refuse(c, refusal); err == nil {
			err = httpError(c, refusal) // OnRefused has answered, but the handler must still stop
		}
	}
	return
}

func refuse(c *echo.Context, refusal respond.Refusal[refusalHandler]) error {
	if refusal.Handler != nil {
		watch := watchStatus(c, refusal.Status)
		err := refusal.Handler(c, refusal.Err)
		if _, written := watch.end(c); err != nil || written {
			return err
		}
	}
	return httpError(c, refusal)
}

// A refusalError is sent as JSON by Echo's own error handler, and is an HTTPError to any other.
type refusalError struct {
	refusal respond.Refusal[refusalHandler]
	header  http.Header
}

func httpError(c *echo.Context, refusal respond.Refusal[refusalHandler]) error {
	return &refusalError{refusal, c.Response().Header()}
}

func (e *refusalError) Error() string                { return e.refusal.Err.Error() }
func (e *refusalError) StatusCode() int              { return e.refusal.Status }
func (e *refusalError) MarshalJSON() ([]byte, error) { return e.refusal.JSON(e.header), nil }

func (e *refusalError) Unwrap() error {
	return echo.HTTPError{Code: e.refusal.Status, Message: e.refusal.Title}.Wrap(e.refusal.Err)
}
