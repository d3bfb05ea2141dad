package engine

import (
	"net/http"
	"runtime"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

// A Shed is one middleware's overload protection.
type Shed[C, H any] struct {
	rule sluice.ShedRule[C, H]
}

// NewShed returns the engine for the rule.
func NewShed[C, H any](rule sluice.ShedRule[C, H]) *Shed[C, H] {
	if rule.Shedder == nil {
		rule.Shedder = core.MustNewShedder(core.ShedderConfig{})
	}
	return &Shed[C, H]{rule}
}

// Admit returns the request's Visit, or a Refusal with an Err, or neither if the rule skips the
// request. The caller defers the Visit's End, and sends the response through it.
func (s *Shed[C, H]) Admit(c C, r *http.Request, header http.Header) (*Visit, Refusal[H]) {
	if s.rule.Skip != nil && s.rule.Skip(c) {
		return nil, Refusal[H]{}
	}
	priority := core.PriorityNormal
	if s.rule.Priority != nil {
		priority = s.rule.Priority(c)
	}
	v := new(Visit)
	var err error
	if v.permit, err = s.rule.Shedder.Acquire(r.Context(), priority); err != nil {
		return nil, Refuse(header, s.rule.OnRefused, err)
	}
	v.watchBody(r)
	// When the CPU is the bottleneck, requests queue in Go's scheduler before they reach any
	// middleware, and each then runs at full speed. Going to the back of that queue once, with the
	// permit in hand, lets the Shedder see it.
	runtime.Gosched()
	return v, Refusal[H]{}
}
