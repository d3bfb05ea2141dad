package engine

import (
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice"
)

// A Framework is what an adapter supplies to serve a Table.
type Framework[C, H any] struct {
	Request func(C) *http.Request
	Route   func(C) string
	Value   func(name string) func(C) string
	// OnRefused makes a refusal handler of a function that writes the answer.
	OnRefused func(write func(http.ResponseWriter, error)) H
}

// From returns the engine for whichever rules the set has in force.
func From[C, H any](set RuleSet, framework Framework[C, H]) *Engine[C, H] {
	if set == nil || set.Live() == nil {
		panic(errors.New("sluice: From needs a set from rules.Load, not nil"))
	}
	return &Engine[C, H]{follower: &follower[C, H]{live: set.Live(), framework: framework}}
}

// A follower serves the table in force. The set knows nothing of it, so middleware that is dropped is
// collected.
type follower[C, H any] struct {
	live      *Live
	framework Framework[C, H]
	bound     atomic.Pointer[boundTable[C, H]]
	binding   sync.Mutex
}

func (f *follower[C, H]) admit(c C, r *http.Request, header http.Header, pass *Pass[C]) Refusal[H] {
	f.live.mu.RLock()
	locked := true
	unlock := func() {
		if locked {
			locked = false
			f.live.mu.RUnlock()
		}
	}
	defer unlock()
	var room [8]*rule[C, H]
	return admit(f.current().appendMatching(room[:0], c, r), c, r, header, pass, unlock)
}

// current returns the table in force, which the first request after a switch binds.
func (f *follower[C, H]) current() *boundTable[C, H] {
	if b := f.bound.Load(); b != nil && b.table == f.live.table {
		return b
	}
	f.binding.Lock()
	defer f.binding.Unlock()
	if b := f.bound.Load(); b == nil || b.table != f.live.table {
		f.bound.Store(f.framework.bind(f.live.table))
	}
	return f.bound.Load()
}

// A boundTable is a Table made ready for one framework.
type boundTable[C, H any] struct {
	table         *Table
	rules         []*rule[C, H] // in the order they are acquired
	match, except *index[C]     // their groups are the rules
}

func (f Framework[C, H]) bind(table *Table) *boundTable[C, H] {
	b := &boundTable[C, H]{table: table}
	entries := make(map[*rule[C, H]]*Entry, len(table.Entries))
	read := func(field Field) func(C) string { return f.reader(field, table.Client) }
	for i := range table.Entries {
		r := newRule(f.rule(&table.Entries[i], read), table.Client)
		r.teller.status, r.queued = table.Entries[i].Response.Status, queues(r.Limiter)
		b.rules, entries[r] = append(b.rules, r), &table.Entries[i]
	}
	sortQueuedLast(b.rules)
	var match, except [][]Clause
	for _, r := range b.rules {
		match, except = append(match, entries[r].Match), append(except, entries[r].Except)
	}
	b.match, b.except = newIndex(match, inDoubtMet, table.Client, read), newIndex(except, inDoubtUnmet, table.Client, read)
	return b
}

// rule writes the entry as the Rule that a programmer would.
func (f Framework[C, H]) rule(e *Entry, read func(Field) func(C) string) sluice.Rule[C, H] {
	def := sluice.Rule[C, H]{Limiter: e.Limiter, Headers: e.Headers}
	var parts []func(C) string
	for _, field := range e.Key {
		parts = append(parts, read(field))
	}
	if len(parts) == 1 {
		def.Key = parts[0]
	} else if len(parts) > 1 {
		def.Key = Join(parts)
	}
	if e.Plan != nil {
		def.Plan = read(*e.Plan)
	}
	if e.Cost > 1 {
		def.Cost = func(C) int { return e.Cost }
	}
	if e.FailuresOnly {
		def.Settle = func(_ C, status int) int { return FailuresOnly(status) * max(e.Cost, 1) }
	}
	if e.Response.Body != "" {
		def.OnRefused = f.OnRefused(e.Response.write)
	}
	return def
}

func (f Framework[C, H]) reader(field Field, client *Resolver) func(C) string {
	switch field.Kind {
	case FieldIP:
		return addressFunc(f.Request, client)
	case FieldRoute:
		return f.Route
	case FieldBasicUser:
		return func(c C) string { return BasicUser(f.Request(c)) }
	case FieldHeader:
		return Header(f.Request, field.Name)
	case FieldValue:
		return f.Value(field.Name)
	default:
		return Const[C]("")
	}
}

// appendMatching appends the rules that apply to the request.
func (b *boundTable[C, H]) appendMatching(dst []*rule[C, H], c C, r *http.Request) []*rule[C, H] {
	var room, exemptRoom [8]int
	matched := b.match.appendMet(room[:0], c, r, nil)
	var exempt []int
	if slices.ContainsFunc(matched, b.except.hasClauses) {
		exempt = b.except.appendMet(exemptRoom[:0], c, r, matched)
	}
	for _, i := range matched {
		if len(exempt) > 0 && exempt[0] == i {
			exempt = exempt[1:]
		} else {
			dst = append(dst, b.rules[i])
		}
	}
	return dst
}
