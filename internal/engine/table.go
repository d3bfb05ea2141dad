package engine

import (
	"errors"
	"net/http"
	"sync"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

// A RuleSet is rules that can be replaced while requests are served.
type RuleSet interface {
	// Live is for the middleware packages alone.
	Live() *Live
}

// Live holds the table in force. The zero Live has none until Switch is called.
type Live struct {
	// mu is read-locked while a request is decided, but not while it waits in a queue or is handled. A
	// limiter's policy is changed in place, so swapping a pointer alone would let a request meet one
	// file's matches with the next file's limits.
	mu    sync.RWMutex
	table *Table
}

// Switch calls update, which gives the limiters their new policies, and puts the table in force. A
// request is decided wholly before the two or wholly after.
func (l *Live) Switch(table *Table, update func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	update()
	l.table = table
}

// A Table is rules as data, for any framework. It is valid, and never changes once in force.
type Table struct {
	Client  *Resolver
	Entries []Entry
}

// An Entry is one rule of a Table.
type Entry struct {
	Limiter *core.Limiter
	// The rule applies to a request that meets a clause of Match and none of Except.
	Match, Except []Clause
	Key           []Field // joined; none means the client's address
	Plan          *Field
	Cost          int
	FailuresOnly  bool
	Headers       sluice.HeaderStyle
	Response      Response
}

// A Clause is conditions that a request must all meet. Each is met by any of its items, and one with
// no items is not a condition.
type Clause struct {
	Routes    []RoutePattern
	Methods   []string // in upper case
	Addresses Ranges
	Fields    []FieldTest
	Preflight bool
}

// A FieldTest is met by a request that has the field, with one of the values if any are listed.
type FieldTest struct {
	Field
	Values []string
}

// A Field is some text that a request brings.
type Field struct {
	Kind FieldKind
	Name string // of a value, or the canonical one of a header
}

// A FieldKind says where a Field is found.
type FieldKind int

// The kinds of Field, each named after its key function.
const (
	FieldIP FieldKind = iota
	FieldRoute
	FieldBasicUser
	FieldHeader
	FieldValue
	FieldEveryone
)

// A Response changes how a limit's refusal is answered. The zero Response changes nothing.
type Response struct {
	Status            int
	Body, ContentType string
}

// write sends the body for a limit's refusal. Any other error is left to the default answer.
func (r Response) write(w http.ResponseWriter, err error) {
	if _, ok := errors.AsType[*core.RefusedError](err); !ok {
		return
	}
	w.Header().Set("Content-Type", r.ContentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.Status == 0 {
		r.Status = sluice.Status(err)
	}
	w.WriteHeader(r.Status)
	_, _ = w.Write([]byte(r.Body)) // a client that has gone needs no answer
}
