package echo5

import (
	"net/http"

	"github.com/labstack/echo/v5"

	"github.com/sluice/sluice/internal/engine"
)

// A RuleSet is rules that can change while the server runs. Get one from rules.Load.
type RuleSet = engine.RuleSet

// From returns middleware that applies every matching rule of the set, and follows its reloads. A
// rule's value:NAME is [Value](NAME), so put it after the middleware that stores those.
func From(set RuleSet) echo.MiddlewareFunc {
	return middleware(engine.From(set, engine.Framework[*echo.Context, refusalHandler]{
		Request: request,
		Route:   Route,
		Value:   Value,
		OnRefused: func(write func(http.ResponseWriter, error)) refusalHandler {
			return func(c *echo.Context, err error) error {
				write(c.Response(), err)
				return nil
			}
		},
	}))
}
