// Package match finds the rules of a rules file that apply to a request.
//
// Package ops/rules reads the text into a [File], which belongs to no framework, and keeps the present
// one in a [Live]. Each middleware makes a [Matcher] of it for its own kind of context, C.
package match

import (
	"sync"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/clientip"
	"github.com/sluice/sluice/internal/respond"
)

// A File is the rules of a valid rules file. It never changes once it is in force.
type File struct {
	Client *clientip.Resolver
	Rules  []*Rule
	// IPv6Prefix is that of every rule: see sluice.Rule.
	IPv6Prefix int
}

// A Rule is one rule of a File.
type Rule struct {
	Name    string // the limiter's too, unless the rule shares that of another
	Limiter *core.Limiter
	// The rule applies to a request that meets a clause of Match and no clause of Except.
	Match, Except []Clause
	Key           []Field // joined; none means the client's address
	Plan          *Field
	Cost          int
	FailuresOnly  bool
	Headers       sluice.HeaderStyle
	Response      respond.Custom
}

// Live holds the File in force. The zero Live has none until Switch is called.
//
// A reload changes the limiters' policies in place. If it only swapped a pointer to the File, a request
// could be matched by the old file and limited by the new one. So there is a lock, which a request holds
// while it finds its rules and takes each limiter's core.Revision. It never holds the lock while a store
// answers, since a reload that waits for one request makes all the others wait too.
type Live struct {
	mu   sync.RWMutex
	file *File
}

// Switch calls update, which gives the limiters their new policies, and puts the file in force. A
// request finds its rules and their policies wholly before the two or wholly after.
func (l *Live) Switch(file *File, update func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	update()
	l.file = file
}

// Pin returns the file in force, which stays in force until Unpin.
func (l *Live) Pin() *File {
	l.mu.RLock()
	return l.file
}

// Unpin ends a Pin.
func (l *Live) Unpin() { l.mu.RUnlock() }
