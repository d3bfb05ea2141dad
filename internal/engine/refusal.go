package engine

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

// A Refusal is why a request stops, for the adapter to answer. Err is nil if it does not stop. It is
// four words, the most that the compiler keeps in registers.
type Refusal[H any] struct {
	Err      error
	Handler  H // the rule's OnRefused, which may be nil
	*Problem   // the status and the default body
}

// Refuse sets the headers for an error that no limit gave, and returns the rest of the answer.
func Refuse[H any](header http.Header, handler H, err error) Refusal[H] {
	status := sluice.Status(err)
	if status != http.StatusServiceUnavailable {
		return Refusal[H]{err, handler, newProblem(status)}
	}
	header[retryAfterHeader] = []string{"1"}
	return Refusal[H]{err, handler, unavailable}
}

// refuse sets the headers for a limit's refusal, and returns the rest of the answer.
func (t *teller) refuse(header http.Header, refused *core.RefusedError) *Problem {
	var room [usageRoom]core.Usage
	usages, violated := refused.AppendUsages(room[:0]), make([]string, 0, usageRoom)
	for i := range usages {
		if u := &usages[i]; u.Exceeded && !u.Limit.IsShadow() {
			violated = append(violated, u.Name)
			if !refused.Never { // a queue may have room for the client before the limit itself does
				u.RefillAfter = min(u.RefillAfter, refused.RetryAfter)
			}
		}
	}
	var d draft
	t.add(header, &d, usages)
	d.write(header)
	if !refused.Never {
		header[retryAfterHeader] = []string{strconv.FormatInt(wholeSeconds(refused.RetryAfter), 10)}
	}
	if len(violated) <= 1 {
		return t.item(&refused.Usage).problem
	}
	problem := t.joint.Load()
	if problem == nil || !slices.Equal(problem.Violated, violated) {
		problem = newProblem(t.refusalStatus(), violated...)
		t.joint.Store(problem)
	}
	return problem
}

func (t *teller) refusalStatus() int { return cmp.Or(t.status, http.StatusTooManyRequests) }
