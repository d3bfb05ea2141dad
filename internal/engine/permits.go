package engine

import (
	"context"
	"net/http"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/respond"
)

// Permits are the permits that one request holds, one for each rule that applied to it. The zero value
// is ready for [Engine.Admit].
//
// The usual request has a few rules, and no Settle or OnAdmitted. Its permits go in the field first, on the
// adapter's stack, and nothing is allocated. Every other permit goes in rest, on the heap, where it can be settled
// after the adapter has returned.
type Permits[C any] struct {
	// Trail is set before Admit, by an adapter whose framework can route a request twice.
	Trail *Trail
	// Tightest is set by Admit. If it is Found, the adapter writes the X-RateLimit headers, because it has
	// to wrap the framework's writer to merge them with an upstream's.
	Tightest respond.Tightest

	first   [3]rulePermit[C]
	inFirst int             // how many of first are in use
	rest    []rulePermit[C] // made at its full capacity, so that no Permit is ever copied
	settles bool            // some rule has a Settle
	ctx     context.Context // the request's, as it arrived; set if settles
}

// A rulePermit is a permit, and what its rule does with it.
type rulePermit[C any] struct {
	permit     core.Permit
	settle     func(C, int) int
	onAdmitted func(C, *core.Permit)
	reporter   *respond.Reporter
}

// add returns the place for a rule's permit. RulesLeft counts this rule and those after it.
func (p *Permits[C]) add(settle func(C, int) int, onAdmitted func(C, *core.Permit), reporter *respond.Reporter, rulesLeft int) *core.Permit {
	if p.inFirst < len(p.first) && p.rest == nil && settle == nil && onAdmitted == nil {
		next := &p.first[p.inFirst]
		p.inFirst, next.reporter = p.inFirst+1, reporter
		return &next.permit
	}
	if p.rest == nil {
		p.rest = make([]rulePermit[C], 0, rulesLeft)
	}
	p.rest, p.settles = p.rest[:len(p.rest)+1], p.settles || settle != nil
	last := &p.rest[len(p.rest)-1]
	last.settle, last.onAdmitted, last.reporter = settle, onAdmitted, reporter
	return &last.permit
}

func (p *Permits[C]) len() int { return p.inFirst + len(p.rest) }

func (p *Permits[C]) at(i int) *rulePermit[C] {
	if i < p.inFirst {
		return &p.first[i]
	}
	return &p.rest[i-p.inFirst]
}

// writeHeaders tells the client of an admitted request where it stands with each limit.
func (p *Permits[C]) writeHeaders(header http.Header) {
	items := make([]respond.Item, 0, respond.InlineLimits)
	for i := range p.len() {
		held := p.at(i)
		items = held.reporter.Admitted(items, &p.Tightest, &held.permit)
	}
	respond.WriteItems(header, items)
}

// refund gives back everything that the request was charged.
func (p *Permits[C]) refund() {
	for i := range p.len() {
		p.at(i).permit.SetCost(0)
	}
	p.Release()
}

// Release releases every permit. A second call does nothing.
func (p *Permits[C]) Release() {
	for i := range p.len() {
		p.at(i).permit.Release()
	}
}
