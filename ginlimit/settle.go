package ginlimit

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/internal/engine"
)

// nextAndSettle runs the handlers, and settles however they end.
func nextAndSettle(c *gin.Context, permits *engine.Permits[*gin.Context]) {
	ctx, panicked := c.Request.Context(), true
	defer func() {
		status, written := c.Writer.Status(), c.Writer.Written()
		// Gin sends a status only with the body, and until then outer middleware may answer for a failure.
		failed := len(c.Errors) > 0 || c.IsAborted() && status == http.StatusOK
		if failed && !written && !panicked && ctx.Err() == nil {
			settleLater(ctx, c, permits.SettleLater())
			return
		}
		chosen := status != http.StatusOK && !failed && !panicked
		permits.Settle(c, engine.Outcome{Status: status, Written: written || chosen, Panicked: panicked})
	}()
	c.Next()
	panicked = false
}

// settleLater settles when outer middleware answers for a failure. If none is seen to, it settles when
// the request is over, on a copy of the context. The status is then a guess, so the charge cannot fall.
func settleLater(ctx context.Context, c *gin.Context, settle func(c *gin.Context, status int, raiseOnly bool)) {
	copied, guess := c.Copy(), c.Writer.Status()
	stop := context.AfterFunc(ctx, func() {
		defer logPanic() // no server stands above this goroutine
		settle(copied, guess, true)
	})
	c.Writer = &hookedWriter{ResponseWriter: c.Writer, onStatus: func(status int) {
		if stop() {
			settle(c, status, false)
		}
	}}
}

func logPanic() {
	if cause := recover(); cause != nil {
		slog.Error("sluice: a rule's Settle panicked", "panic", cause)
	}
}
