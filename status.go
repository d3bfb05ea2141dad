package sluice

import (
	"context"
	"errors"
	"net/http"

	"github.com/sluice/sluice/core"
)

// statusClientGone is what nginx, and so most log tooling, records for a client that hung up.
const statusClientGone = 499

// Status returns the HTTP status for an error from Acquire: 429 for a limit, 400 for a negative cost,
// 499 for a client that has gone, 500 for a bad policy, and otherwise 503.
func Status(err error) int {
	switch {
	case errors.Is(err, core.ErrLimited):
		return http.StatusTooManyRequests
	case errors.Is(err, core.ErrNegativeCost):
		return http.StatusBadRequest
	case errors.Is(err, core.ErrBadPolicy):
		return http.StatusInternalServerError
	case errors.Is(err, context.Canceled):
		return statusClientGone
	default:
		return http.StatusServiceUnavailable
	}
}
