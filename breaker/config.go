package breaker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/sluice/sluice/core"
)

// Off switches off the rule that [Config.Failures], [Config.FailureRatio] or [Config.Timeout] sets.
// Any other negative value is an error.
const Off = math.MinInt32

// Config says when a circuit opens and what happens to calls. The zero value is ready to use. Its
// functions are called from many goroutines at once, and never under a lock.
type Config struct {
	// Key names a request's circuit. Keys appear in errors and listings, so keep secrets out of them.
	// The default, also used when Key returns "", is the scheme, host and port, in lower case and
	// without a default port: "https://api.example.com".
	Key func(*http.Request) string

	// IsFailure judges a response, or the error that came instead of one. It is not asked about
	// cancelled calls, or calls that are not counted. To see the body it must use [Peek]. The default is
	// [DefaultIsFailure].
	IsFailure func(*http.Response, error) bool

	// Failures is how many failures in a row open the circuit, however far apart they are. Calls that
	// lose their connections together count as one. The default is 5. It may be [Off].
	Failures int

	// FailureRatio opens the circuit when a failure leaves at least this share of the calls that ended
	// within Window failed, and there were MinRequests or more of them. The defaults are 0.5, 20 calls
	// and 10s. FailureRatio may be [Off].
	FailureRatio float64
	MinRequests  int
	Window       time.Duration

	// SlowCall counts a response as a failure if its headers took longer than this, not counting an
	// upload. The caller still gets the response, and it is not retried. A call whose caller gives up
	// after this long is a failure too. The default is no such rule.
	SlowCall time.Duration

	// OpenFor is how long an open circuit refuses calls before it lets a probe through. Each failed
	// probe doubles the time, up to MaxOpenFor, which also bounds every wait for a retry or for
	// FollowLimits. The defaults are 10s and six times OpenFor.
	OpenFor    time.Duration
	MaxOpenFor time.Duration

	// Timeout bounds each attempt's wait for the response headers, and for what IsFailure peeks at. It
	// starts anew whenever an upload makes progress, and does not apply to the response body. The
	// default is 60s for a request with no deadline, and none for a request with one: that goes on, but
	// counts as a failure once the upstream has answered nobody for 60s of its wait. It may be [Off].
	Timeout time.Duration

	// MaxInFlight is how many calls one circuit may have under way; more are refused with [ErrBusy].
	// A call is under way until its response body is closed or read to its end, or its context is done.
	// A probe is never refused. The default is no limit.
	MaxInFlight int

	// MaxCircuits bounds the circuits kept in memory. Idle closed ones are forgotten first, and forced
	// ones never. The default is 10,000.
	MaxCircuits int

	// Limiter paces attempts, keyed by circuit. A limit with a queue makes calls wait, for at most
	// half the time to their deadline; any other refuses them with the limiter's own error. The default
	// is no pacing.
	Limiter *core.Limiter

	// Charge says what the Limiter is asked for each attempt: its plan, its cost and its key. An empty
	// Key is the circuit's. The default is a cost of 1. It must not read the request's Body.
	Charge func(*http.Request) core.Request

	// FollowLimits keeps calls within the limits that the upstream's headers announce. A call beyond
	// what remains waits for the reset. If that is past its deadline or more than MaxOpenFor away, it is
	// refused at once with a [*core.RefusedError]. Limits are kept for each circuit, so set Key if the
	// upstream has different ones for each credential or route. By default the headers are ignored.
	FollowLimits bool

	// PauseOn429 makes a 429 response open the circuit for its Retry-After, up to MaxOpenFor, or for
	// OpenFor if it has none. By default a 429 holds up no other call, since it is often meant for
	// one credential.
	PauseOn429 bool

	// Retries is how many more attempts a call may make after a failure or a 429. The default is none.
	// A request is retried only if its method is idempotent or it has an Idempotency-Key, and it has
	// no body or has GetBody. Each circuit allows retries for a fifth of its calls, or 10 in 10s if
	// that is more.
	Retries int

	// Backoff sets the wait before the first retry: a random time between half of it and all of it.
	// It doubles with each retry, and a longer Retry-After takes its place. The default is 100ms.
	Backoff time.Duration

	// Fallback answers in place of any error, be it a refusal or a failed call, unless the caller
	// cancelled. If it returns neither a response nor an error, the original error stands. It gets
	// a copy of the request, which it may change and send elsewhere. The copy's Body is a fresh one from
	// GetBody, or without that, one that fails when it is read.
	Fallback func(*http.Request, error) (*http.Response, error)

	// FallbackOn picks responses that go to Fallback too, after any retries, as a [*StatusError]. If
	// Fallback returns neither a response nor an error, the caller gets the response. To see the body it
	// must use [Peek]. The default picks none.
	FallbackOn func(*http.Response) bool

	// OnStateChange hears of each circuit's changes in order, on the goroutine of some call. It may
	// use the Transport.
	OnStateChange func(key string, from, to State)
}

const (
	defaultTimeout = time.Minute

	// Bounds on periods. The lower one catches a number written without its unit, and the upper one
	// keeps sums and doublings from overflowing.
	minPeriod = time.Millisecond
	maxPeriod = 365 * 24 * time.Hour
)

// DefaultIsFailure reports an error, or a 5xx status other than 501 Not Implemented, which says
// nothing of the upstream's health.
func DefaultIsFailure(resp *http.Response, err error) bool {
	return err != nil || resp.StatusCode >= 500 && resp.StatusCode != http.StatusNotImplemented
}

// withDefaults fills the unset fields, but for Timeout, whose default depends on the request.
func (c Config) withDefaults() Config {
	if c.IsFailure == nil {
		c.IsFailure = DefaultIsFailure
	}
	c.Failures = cmp.Or(c.Failures, 5)
	c.FailureRatio = cmp.Or(c.FailureRatio, 0.5)
	c.MinRequests = cmp.Or(c.MinRequests, 20)
	c.Window = cmp.Or(c.Window, 10*time.Second)
	c.OpenFor = cmp.Or(c.OpenFor, 10*time.Second)
	c.MaxOpenFor = cmp.Or(c.MaxOpenFor, 6*c.OpenFor)
	c.MaxCircuits = cmp.Or(c.MaxCircuits, 10_000)
	c.Backoff = cmp.Or(c.Backoff, 100*time.Millisecond)
	return c
}

// timeout returns the length of the timeout, for the requests that have one.
func (c *Config) timeout() time.Duration { return cmp.Or(c.Timeout, defaultTimeout) }

// validate reports every bad field of a Config as the user wrote it.
func (c Config) validate() error {
	var errs []error
	check := func(ok bool, field string, value any, want string) {
		if !ok {
			errs = append(errs, fmt.Errorf("breaker: Config.%s is %v, want %s", field, value, want))
		}
	}
	count := func(field string, n int) { check(n >= 0, field, n, "0 or more") }
	period := func(field string, d time.Duration) {
		check(d == 0 || minPeriod <= d && d <= maxPeriod, field, d, "1ms to a year")
	}

	check(c.Failures >= 0 || c.Failures == Off, "Failures", c.Failures, "0 or more, or Off")
	check(0 <= c.FailureRatio && c.FailureRatio <= 1 || c.FailureRatio == Off,
		"FailureRatio", c.FailureRatio, "0 to 1, or Off")
	count("MinRequests", c.MinRequests)
	count("MaxInFlight", c.MaxInFlight)
	count("MaxCircuits", c.MaxCircuits)
	count("Retries", c.Retries)
	period("Window", c.Window)
	period("SlowCall", c.SlowCall)
	period("OpenFor", c.OpenFor)
	period("MaxOpenFor", c.MaxOpenFor)
	period("Backoff", c.Backoff)
	if c.Timeout != Off {
		period("Timeout", c.Timeout)
	}
	if openFor := c.withDefaults().OpenFor; c.MaxOpenFor > 0 {
		check(c.MaxOpenFor >= openFor, "MaxOpenFor", c.MaxOpenFor, "at least OpenFor, "+openFor.String())
	}
	check(c.Charge == nil || c.Limiter != nil, "Charge", "set", "a Limiter to go with it")
	check(c.FallbackOn == nil || c.Fallback != nil, "FallbackOn", "set", "a Fallback to go with it")
	return errors.Join(errs...)
}
