package engine

import (
	"context"
	"net/http"

	"github.com/sluice/sluice/core"
)

// A Pass is the permits of one request. The zero Pass is ready for Admit, and for one rule it lives
// on the adapter's stack.
type Pass[C any] struct {
	first   hold[C]
	inFirst int       // 1 if first is in use
	rest    []hold[C] // never grows; has every hold that may be settled after the adapter returns
	settles bool
	ctx     context.Context // the request's, as it arrived; set if settles
}

type hold[C any] struct {
	permit core.Permit
	settle func(C, int) int
	teller *teller
}

// add returns room for one more permit, of at most so many still to come.
func (p *Pass[C]) add(settle func(C, int) int, teller *teller, toCome int) *hold[C] {
	if p.len() == 0 && settle == nil {
		p.inFirst, p.first.teller = 1, teller
		return &p.first
	}
	if p.rest == nil {
		p.rest = make([]hold[C], 0, toCome)
	}
	p.rest, p.settles = p.rest[:len(p.rest)+1], p.settles || settle != nil
	h := &p.rest[len(p.rest)-1]
	h.settle, h.teller = settle, teller
	return h
}

func (p *Pass[C]) len() int { return p.inFirst + len(p.rest) }

func (p *Pass[C]) at(i int) *hold[C] {
	if i < p.inFirst {
		return &p.first
	}
	return &p.rest[i-p.inFirst]
}

// tell sets the headers of an admitted request.
func (p *Pass[C]) tell(header http.Header) {
	var d draft
	for i := range p.len() {
		h := p.at(i)
		h.teller.addPermit(header, &d, &h.permit)
	}
	d.write(header)
}

func (p *Pass[C]) refund() {
	for i := range p.len() {
		p.at(i).permit.SetCost(0)
	}
	p.Release()
}

// Release releases every permit. A second call does nothing.
func (p *Pass[C]) Release() {
	p.first.permit.Release()
	for i := range p.rest {
		p.rest[i].permit.Release()
	}
}

// Settles reports whether a rule wants to know the response's status.
func (p *Pass[C]) Settles() bool { return p.settles }

// Settle gives the rules the status once the handler has returned. Written says whether the handler
// sent it, or it is only the default.
func (p *Pass[C]) Settle(c C, status int, written bool) {
	if gone := p.ctx.Err() != nil; written || !gone {
		settle(p.rest, c, status, gone)
	}
}

// SettleLater frees the slots now, and returns a function that settles the costs once an outer layer
// has chosen the status. If it is never called, the charges stand.
func (p *Pass[C]) SettleLater() func(c C, status int) {
	holds, gone := p.rest, p.ctx.Err() != nil
	p.rest = nil
	for i := range holds {
		holds[i].permit.ReleaseSlots()
	}
	return func(c C, status int) { settle(holds, c, status, gone) }
}

// settle never lowers the charge of a client that has gone, or hanging up would make a failed login
// free. It does raise it, or hanging up after the last byte would make a costly answer cheap.
func settle[C any](holds []hold[C], c C, status int, gone bool) {
	for i := range holds {
		if h := &holds[i]; h.settle != nil {
			if cost := h.settle(c, status); !gone || cost > h.permit.Cost() {
				h.permit.SetCost(cost)
			}
			h.permit.Release()
		}
	}
}

// FailuresOnly is the cost of a response when only failures count.
func FailuresOnly(status int) int {
	if status >= 400 {
		return 1
	}
	return 0
}
