package echo5

import (
	"errors"

	"github.com/labstack/echo/v5"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/respond"
	"github.com/sluice/sluice/internal/shedhttp"
)

// A ShedRule applies overload protection to requests. [sluice.ShedRule] describes its fields.
type ShedRule = sluice.ShedRule[*echo.Context, func(*echo.Context, error) error]

// A statusError names the status that Echo's error handler answers it with.
type statusError interface {
	error
	echo.HTTPStatusCoder
}

// Shed returns overload protection that needs no tuning, with a Shedder of its own. It answers 503
// to the requests that the service cannot bear.
func Shed() echo.MiddlewareFunc { return ShedWith(ShedRule{}) }

// ShedWith is [Shed] with a Shedder that can be watched or shared, priorities, or exemptions.
func ShedWith(rule ShedRule) echo.MiddlewareFunc {
	guard := shedhttp.New(rule, Route)
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c *echo.Context) error {
			visit, refusal := guard.Admit(c, c.Request(), c.Response().Header())
			if refusal.Err != nil {
				return refuse(c, refusal)
			}
			if visit == nil {
				return next(c)
			}
			defer visit.End()
			c.SetRequest(visit.Request())
			var watched *respond.Writer
			if response, unknown := echo.UnwrapResponse(c.Response()); unknown == nil {
				watched = visit.Writer(response.ResponseWriter)
				response.ResponseWriter = watched
			} else {
				watched = visit.Writer(c.Response())
				c.SetResponse(watched)
			}
			err := next(c)
			status := watched.Status
			if coder, ok := errors.AsType[statusError](err); ok && !watched.Written {
				status = coder.StatusCode()
			}
			visit.Returned(status, err)
			return err
		}
	}
}
