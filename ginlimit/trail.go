package ginlimit

import (
	"slices"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/internal/engine"
)

// errorsRoom is how many errors a request can record before it calls HandleContext, and keep its trail.
const errorsRoom = 15

// A trail is what the middleware must still know of a request when Engine.HandleContext routes it again.
type trail struct {
	limits engine.Trail
	visits []guardedVisit // under way, outermost first
}

// trailOf returns the trail of the context's request, which must outlive Engine.HandleContext. That
// drops c.Keys, and a value in the request's context would cost every request two allocations. But it
// only truncates c.Errors. So the trail is kept in the last place of that slice's spare capacity, where
// no reader of the errors looks, and is reused with the context. If it is overwritten, a new one is made,
// and the worst result is that a rerouted request is charged twice.
func trailOf(c *gin.Context) *trail {
	if spare := c.Errors[len(c.Errors):cap(c.Errors)]; len(spare) > 0 && spare[len(spare)-1] != nil {
		if t, ok := spare[len(spare)-1].Meta.(*trail); ok {
			return t
		}
	}
	t := new(trail)
	c.Errors = slices.Grow(c.Errors, errorsRoom+1)
	c.Errors[:cap(c.Errors)][cap(c.Errors)-1] = &gin.Error{Meta: t}
	return t
}
