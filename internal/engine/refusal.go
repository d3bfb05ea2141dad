package engine

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

// problemJSON is the content type of the default refusal (RFC 9457). Responses share it.
var problemJSON = []string{"application/problem+json"}

// A Refusal is why a request stops, for the adapter to answer. Err is nil if it does not stop.
type Refusal[H any] struct {
	Err     error
	Status  int
	Handler H     // the rule's OnRefused, which may be nil
	by      *item // the limit that refused, if it was one alone
}

// Refuse sets the headers for an error that no limit gave, and returns the rest of the answer.
func Refuse[H any](header http.Header, handler H, err error) Refusal[H] {
	status := sluice.Status(err)
	if status == http.StatusServiceUnavailable {
		header[retryAfterHeader] = []string{"1"}
	}
	return Refusal[H]{Err: err, Status: status, Handler: handler}
}

// refuse sets the headers for a limit's refusal. It returns the limit's item, unless several refused.
func (t *teller) refuse(header http.Header, refused *core.RefusedError) (by *item) {
	var room [usageRoom]core.Usage
	usages, violated := refused.AppendUsages(room[:0]), 0
	for i := range usages {
		if u := &usages[i]; isViolated(u) {
			violated++
			if !refused.Never { // a queue may have room for the client before the limit itself does
				u.RefillAfter = min(u.RefillAfter, refused.RetryAfter)
			}
		}
	}
	t.write(header, usages)
	if !refused.Never {
		header[retryAfterHeader] = []string{strconv.FormatInt(wholeSeconds(refused.RetryAfter), 10)}
	}
	if violated > 1 {
		return nil
	}
	return t.items.find(&refused.Usage)
}

func isViolated(u *core.Usage) bool { return u.Exceeded && !u.Limit.IsShadow() }

func asRefused(err error) (*core.RefusedError, bool) {
	refused, ok := err.(*core.RefusedError) //nolint:errorlint // Acquire never wraps it, and this is the path under attack
	return refused, ok
}

// body returns the default body, which must not be changed. It holds nothing from the request.
func (r Refusal[H]) body() []byte {
	if r.by != nil && r.Status == http.StatusTooManyRequests {
		return r.by.problem
	}
	var violated []byte
	if refused, ok := asRefused(r.Err); ok {
		for _, u := range refused.Usages() {
			if isViolated(&u) {
				violated = appendQuoted(appendComma(violated), u.Name)
			}
		}
	}
	return problem(r.Status, violated)
}

// problem returns the body for a status, and the list of quoted names of the limits that refused.
func problem(status int, violated []byte) []byte {
	const types = `{"type":"https://iana.org/assignments/http-problem-types#`
	body := make([]byte, 0, 160)
	switch status {
	case http.StatusTooManyRequests:
		body = append(body, types+`quota-exceeded","title":"Too Many Requests"`...)
	case http.StatusServiceUnavailable:
		body = append(body, types+`temporary-reduced-capacity","title":"Service Unavailable"`...)
	default:
		body = appendQuoted(append(body, `{"type":"about:blank","title":`...), http.StatusText(status))
	}
	body = appendParam(body, `,"status":`, int64(status))
	if violated != nil {
		body = append(append(append(body, `,"violated-policies":[`...), violated...), ']')
	}
	return slices.Clip(append(body, '}'))
}

// Write sends the default refusal.
func (r Refusal[H]) Write(w http.ResponseWriter) {
	w.Header()["Content-Type"] = problemJSON
	w.WriteHeader(r.Status)
	_, _ = w.Write(r.body()) // a client that has gone needs no answer
}

// A LazyProblem is the default body, for an error handler that sends what it is given as JSON. It
// claims the content type only when it is sent, so a handler that writes its own body keeps its own.
type LazyProblem[H any] struct {
	Refusal Refusal[H]
	Header  http.Header
}

// MarshalJSON implements json.Marshaler.
func (p *LazyProblem[H]) MarshalJSON() ([]byte, error) {
	p.Header["Content-Type"] = problemJSON
	return p.Refusal.body(), nil
}

// String is what an error handler or a logger that prints the message shows.
func (p *LazyProblem[H]) String() string { return http.StatusText(p.Refusal.Status) }
