package breaker

import (
	"context"
	"errors"
	"fmt"
	"time"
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
