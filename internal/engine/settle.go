package engine

import (
	"context"
	"errors"
	"net/http"

	"github.com/sluice/sluice"
)

// This file gives each rule's Settle the request's status, and decides whether its answer may lower
// the charge. It may not if the request was cut short before a response below 400 had begun: otherwise
// hanging up, or provoking a panic, would make a failed login free.

// An Outcome is what an adapter knows of a request when its handler is over.
type Outcome struct {
	Status   int  // the one that was written, or else the one that the framework sends by default
	Written  bool // the handler has begun a response
	Panicked bool
}

// Settles reports whether a rule wants to know the response's status.
func (p *Permits[C]) Settles() bool { return p.settles }

// ClientGone reports whether the client has hung up. It is only for permits that settle.
func (p *Permits[C]) ClientGone() bool { return errors.Is(p.ctx.Err(), context.Canceled) }

// Settle settles and releases the permits of the rules that have a Settle.
func (p *Permits[C]) Settle(c C, o Outcome) {
	switch ended := p.ctx.Err(); {
	case o.Written:
		settle(p.rest, c, o.Status, o.Status >= http.StatusBadRequest && (o.Panicked || p.ClientGone()))
	case o.Panicked && !p.ClientGone():
		settle(p.rest, c, http.StatusInternalServerError, true)
	case ended != nil: // the client has gone, or outer middleware answers for a deadline that has passed
		settle(p.rest, c, sluice.Status(ended), true)
	default:
		settle(p.rest, c, o.Status, false)
	}
}

// SettleLater is for a status that an error handler has yet to choose. It frees the slots now, and
// returns the function that settles the costs, to be called once. Until then the charges stand.
func (p *Permits[C]) SettleLater() func(c C, status int, raiseOnly bool) {
	permits := p.rest
	p.rest = nil
	for i := range permits {
		permits[i].permit.ReleaseSlots()
	}
	return func(c C, status int, raiseOnly bool) { settle(permits, c, status, raiseOnly) }
}

func settle[C any](permits []rulePermit[C], c C, status int, raiseOnly bool) {
	for i := range permits {
		if held := &permits[i]; held.settle != nil {
			settle := held.settle
			held.settle = nil // Echo runs its hooks again if an error handler writes a second status
			if cost := settle(c, status); !raiseOnly || cost > held.permit.Cost() {
				held.permit.SetCost(cost)
			}
			held.permit.Release()
		}
	}
}

// FailuresOnly is the cost of a response when only failures count.
func FailuresOnly(status int) int {
	if status >= http.StatusBadRequest {
		return 1
	}
	return 0
}
