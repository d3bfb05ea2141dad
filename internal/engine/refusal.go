package engine

import (
	"net/http"
	"strconv"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

// ProblemJSON is the content type of the default refusal (RFC 9457).
const ProblemJSON = "application/problem+json"

// A Refusal is why a request stops, for the adapter to answer. Err is nil if it does not stop.
type Refusal[H any] struct {
	Err     error
	Status  int
	Handler H // the rule's OnRefused, which may be nil
}

// Refuse sets the headers for an error from Acquire, and returns the rest of the answer.
func Refuse[H any](header http.Header, style sluice.HeaderStyle, handler H, err error) Refusal[H] {
	refusal := Refusal[H]{Err: err, Status: sluice.Status(err), Handler: handler}
	retryAfter := int64(0)
	if refused, ok := asRefused(err); ok {
		retryAfter = wholeSeconds(refused.RetryAfter)
		var room [usageRoom]core.Usage
		usages := refused.AppendUsages(room[:0])
		for i := range usages {
			// A queue may have room for the client before the limit itself does.
			if u := &usages[i]; u.Exceeded && !refused.Never {
				u.RefillAfter = min(u.RefillAfter, refused.RetryAfter)
			}
		}
		writeUsages(header, style, usages)
	} else if refusal.Status == http.StatusServiceUnavailable {
		retryAfter = 1
	}
	if retryAfter > 0 {
		header["Retry-After"] = []string{strconv.FormatInt(retryAfter, 10)}
	}
	return refusal
}

func asRefused(err error) (*core.RefusedError, bool) {
	refused, ok := err.(*core.RefusedError) //nolint:errorlint // Acquire never wraps it, and this is the path under attack
	return refused, ok
}

// Problem returns the default body. It holds nothing from the request.
func (r Refusal[H]) Problem() []byte {
	const types = `{"type":"https://iana.org/assignments/http-problem-types#`
	body := make([]byte, 0, 192)
	switch r.Status {
	case http.StatusTooManyRequests:
		body = append(body, types+`quota-exceeded","title":"Too Many Requests"`...)
	case http.StatusServiceUnavailable:
		body = append(body, types+`temporary-reduced-capacity","title":"Service Unavailable"`...)
	default:
		body = appendQuoted(append(body, `{"type":"about:blank","title":`...), http.StatusText(r.Status))
	}
	body = appendParam(body, `,"status":`, int64(r.Status))
	if refused, ok := asRefused(r.Err); ok {
		var room [usageRoom]core.Usage
		names := make([]byte, 0, 128)
		for _, u := range refused.AppendUsages(room[:0]) {
			if u.Exceeded && !u.Limit.IsShadow() {
				names = appendItem(names, u.Name)
			}
		}
		body = append(append(append(body, `,"violated-policies":[`...), names...), ']')
	}
	return append(body, '}')
}

// Write sends the default refusal.
func (r Refusal[H]) Write(w http.ResponseWriter) {
	w.Header()["Content-Type"] = []string{ProblemJSON}
	w.WriteHeader(r.Status)
	_, _ = w.Write(r.Problem()) // a client that has gone needs no answer
}

// A LazyProblem is the default body, for an error handler that sends what it is given as JSON. It
// claims the content type only when it is sent, so a handler that writes its own body keeps its own.
type LazyProblem[H any] struct {
	Refusal Refusal[H]
	Header  http.Header
}

// MarshalJSON implements json.Marshaler.
func (p *LazyProblem[H]) MarshalJSON() ([]byte, error) {
	p.Header["Content-Type"] = []string{ProblemJSON}
	return p.Refusal.Problem(), nil
}

// String is what an error handler or a logger that prints the message shows.
func (p *LazyProblem[H]) String() string { return http.StatusText(p.Refusal.Status) }
