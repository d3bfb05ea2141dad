package echolimit

import (
	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/shedhttp"
)

// A ShedRule applies overload protection to requests. [sluice.ShedRule] describes its fields.
type ShedRule = sluice.ShedRule[echo.Context, func(echo.Context, error) error]

// Shed returns overload protection that needs no tuning, with a Shedder of its own. It answers 503
// to the requests that the service cannot bear.
func Shed() echo.MiddlewareFunc { return ShedWith(ShedRule{}) }

// ShedWith is [Shed] with a Shedder that can be watched or shared, priorities, or exemptions.
func ShedWith(rule ShedRule) echo.MiddlewareFunc {
	shed := shedhttp.New(rule)
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			visit, refusal := shed.Admit(c, c.Request(), c.Response().Header())
			if refusal.Err != nil {
				return refuse(c, refusal)
			}
			if visit != nil {
				defer visit.End()
				c.SetRequest(visit.Request())
				c.Response().Writer = visit.Writer(c.Response().Writer)
			}
			return next(c)
		}
	}
}
