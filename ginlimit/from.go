package ginlimit

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/internal/engine"
)

// A RuleSet is rules that can change while the server runs. Get one from rules.Load.
type RuleSet = engine.RuleSet

// From returns middleware that applies every matching rule of the set, and follows its reloads. A
// rule's value:NAME is [Value](NAME), so put it after the middleware that stores those.
func From(set RuleSet) gin.HandlerFunc {
	return middleware(engine.From(set, engine.Framework[*gin.Context, refusalHandler]{
		Request: request,
		Route:   Route,
		Value:   Value,
		OnRefused: func(write func(http.ResponseWriter, error)) refusalHandler {
			return func(c *gin.Context, err error) { write(c.Writer, err) }
		},
	}))
}
