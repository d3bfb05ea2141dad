package breaker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/core"
)

var (
	// ErrOpen matches an [*OpenError] in [errors.Is].
	ErrOpen = errors.New("breaker: circuit open")

	// ErrBusy matches the refusal of a call beyond [Config.MaxInFlight], and of a new circuit when
	// all of [Config.MaxCircuits] are forced.
	ErrBusy = errors.New("breaker: no room")
)

// An OpenError says that a call was not made because its circuit is open, or is half-open and
// waiting for its probe.
type OpenError struct {
	Key string
	// RetryAfter is the time left until the next probe. It is at most a second while a probe is
	// under way, and OpenFor on a circuit that is forced open.
	RetryAfter time.Duration
}

func (e *OpenError) Error() string {
	return fmt.Sprintf("%v for %s: retry in %v", ErrOpen, e.Key, e.RetryAfter.Round(time.Millisecond))
}

// Unwrap returns [ErrOpen].
func (e *OpenError) Unwrap() error { return ErrOpen }

// A StatusError is the error that [Config.Fallback] gets for a response that [Config.FallbackOn] picked.
type StatusError struct {
	Key        string
	StatusCode int
	RetryAfter time.Duration // the wait that the response asks for, or 0
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("breaker: %s answered with status %d", e.Key, e.StatusCode)
}

// upstreamLimit is the name of the limit in a refusal by FollowLimits.
const upstreamLimit = "upstream"

// A limitedError is a refusal by a limit whose numbers are not known here. It wraps the kind of error
// that a Limiter gives, so that callers have only one to handle.
type limitedError struct{ refusal core.RefusedError }

func newLimitedError(name string, retryAfter time.Duration) error {
	return &limitedError{core.RefusedError{Usage: core.Usage{Name: name, Exceeded: true}, RetryAfter: retryAfter}}
}

func (e *limitedError) Error() string {
	return fmt.Sprintf("breaker: limit %q exceeded: retry in %v", e.refusal.Name, e.refusal.RetryAfter.Round(time.Millisecond))
}

func (e *limitedError) Unwrap() error { return &e.refusal }

// A timeoutError says that Config.Timeout passed. It is a net.Error, and must be returned bare:
// url.Error does not unwrap to find Timeout.
type timeoutError struct {
	key   string
	after time.Duration
}

func (e *timeoutError) Error() string {
	return fmt.Sprintf("breaker: no response from %s within %v", e.key, e.after)
}

func (*timeoutError) Timeout() bool   { return true }
func (*timeoutError) Temporary() bool { return true }
func (*timeoutError) Unwrap() error   { return context.DeadlineExceeded }
