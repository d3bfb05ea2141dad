package respond

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

// A Refusal tells an adapter that a request must not go on, and how to answer it. The zero Refusal,
// whose Err is nil, lets the request go on. H is the framework's kind of refusal handler.
//
// Keep it to four words: the compiler returns no more than that in registers.
type Refusal[H any] struct {
	Err      error
	Handler  H // the rule's OnRefused, which may be nil
	*Problem   // the status and the default body
}

// Refused sets the headers for an error from a Limiter's Acquire, and returns the default body.
func (rep *Reporter) Refused(header http.Header, err error) *Problem {
	refused, ok := err.(*core.RefusedError) //nolint:errorlint // Acquire never wraps it, and in a flood this is the hot path
	if !ok {
		return Failed(header, err)
	}
	var usageRoom [InlineLimits]core.Usage
	usages := refused.AppendUsages(usageRoom[:0])
	for i := range usages {
		if u := &usages[i]; u.Exceeded && !u.Limit.IsShadow() && !refused.Never {
			u.RefillAfter = min(u.RefillAfter, refused.RetryAfter) // a queue may have room before the limit itself does
		}
	}
	var itemRoom [InlineLimits]Item
	items := rep.write(itemRoom[:0], header, usages)
	if !refused.Never {
		header[retryAfterHeader] = []string{strconv.FormatInt(wholeSeconds(refused.RetryAfter), 10)}
	}
	if len(usages) == 1 {
		return rep.shown(&usages[0], items).problem
	}
	violated, last := make([]string, 0, InlineLimits), unavailable
	for i := range usages {
		if u := &usages[i]; u.Exceeded && !u.Limit.IsShadow() {
			last = rep.shown(u, items).problem
			violated = append(violated, last.Violated...)
		}
	}
	if len(violated) == 1 {
		return last
	}
	problem := rep.jointProblem.Load()
	if problem == nil || !slices.Equal(problem.Violated, violated) {
		problem = NewProblem(rep.refusalStatus(), violated...)
		rep.jointProblem.Store(problem)
	}
	return problem
}

// shown returns the text under which the headers have named the usage's limit.
func (rep *Reporter) shown(u *core.Usage, written []Item) *limitText {
	for _, item := range written {
		if item.text.name == u.Name {
			return item.text
		}
	}
	text, _ := rep.textOf(u)
	return text
}

func (rep *Reporter) refusalStatus() int { return cmp.Or(rep.Status, http.StatusTooManyRequests) }

// Failed sets the headers for an error that no limit caused, such as overload or a store that is down,
// and returns the default body.
func Failed(header http.Header, err error) *Problem {
	if status := sluice.Status(err); status != http.StatusServiceUnavailable {
		return NewProblem(status)
	}
	header[retryAfterHeader] = []string{"1"}
	return unavailable
}

// Custom is a rules file's own answer to a refusal by a limit. The zero Custom changes nothing.
type Custom struct {
	Status            int
	Body, ContentType string
}

// Write sends the answer if a limit caused the error. Any other error is left to the default answer.
func (c Custom) Write(w http.ResponseWriter, err error) {
	if !errors.Is(err, core.ErrLimited) {
		return
	}
	w.Header().Set("Content-Type", c.ContentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(cmp.Or(c.Status, http.StatusTooManyRequests))
	_, _ = w.Write([]byte(c.Body)) // a client that has gone needs no answer
}
