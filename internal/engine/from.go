package engine

import (
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/clientip"
	"github.com/sluice/sluice/internal/match"
	"github.com/sluice/sluice/internal/respond"
)

// A RuleSet is rules from a file, which can be replaced while requests are served.
type RuleSet interface {
	// Live is for the middleware packages alone.
	Live() *match.Live
}

// A Framework is what an adapter supplies so that a file's rules can read and answer its requests.
type Framework[C, H any] struct {
	Request func(C) *http.Request
	Route   func(C) string
	Value   func(name string) func(C) string
	// OnRefused turns a function that writes the answer into the framework's kind of refusal handler.
	OnRefused func(write func(http.ResponseWriter, error)) H
}

// From returns the engine for whichever rules the set has in force.
func From[C, H any](set RuleSet, framework Framework[C, H]) *Engine[C, H] {
	if set == nil || set.Live() == nil {
		panic(errors.New("sluice: From needs a set from rules.Load, not nil"))
	}
	return &Engine[C, H]{follower: &follower[C, H]{live: set.Live(), framework: framework}}
}

// A follower applies the file that is in force, and notices by itself when that has changed. The set
// has no pointer to it, so middleware that a program drops can be garbage collected.
type follower[C, H any] struct {
	live      *match.Live
	framework Framework[C, H]
	compiled  atomic.Pointer[compiledFile[C, H]]
	compiling sync.Mutex
}

// A compiledFile is a file's rules, made ready for one framework.
type compiledFile[C, H any] struct {
	file    *match.File
	rules   []*rule[C, H] // in the file's order
	matcher *match.Matcher[C]
}

func (f *follower[C, H]) admit(c C, r *http.Request, header http.Header, permits *Permits[C]) respond.Refusal[H] {
	rules, revisions := f.find(make([]*rule[C, H], 0, usualRules), make([]core.Revision, 0, usualRules), c, r)
	if len(rules) > 1 {
		queuedLast(rules, revisions)
	}
	return admit(rules, revisions, c, r, header, permits)
}

// find appends the rules that match the request, and for each the policies that belong to the same file.
func (f *follower[C, H]) find(rules []*rule[C, H], revisions []core.Revision, c C, r *http.Request) ([]*rule[C, H], []core.Revision) {
	file := f.live.Pin()
	defer f.live.Unpin()
	compiled := f.compile(file)
	for _, i := range compiled.matcher.Find(make([]int, 0, usualRules), c, r) {
		rules = append(rules, compiled.rules[i])
	}
	return rules, appendRevisions(revisions, rules)
}

// compile returns the file's compiled form. Only the first request after a reload has to make it.
func (f *follower[C, H]) compile(file *match.File) *compiledFile[C, H] {
	if compiled := f.compiled.Load(); compiled != nil && compiled.file == file {
		return compiled
	}
	f.compiling.Lock()
	defer f.compiling.Unlock()
	if compiled := f.compiled.Load(); compiled == nil || compiled.file != file {
		f.compiled.Store(f.framework.compile(file))
	}
	return f.compiled.Load()
}

func (f Framework[C, H]) compile(file *match.File) *compiledFile[C, H] {
	read := func(field match.Field) func(C) string { return f.reader(field, file.Client) }
	compiled := &compiledFile[C, H]{file: file, matcher: match.NewMatcher(file.Rules, file.Client, read)}
	for _, written := range file.Rules {
		given := f.translate(written, read)
		given.IPv6Prefix = file.IPv6Prefix
		compiled.rules = append(compiled.rules, newRule(given, file.Client, &respond.Reporter{Style: written.Headers, Status: written.Response.Status}))
	}
	return compiled
}

// translate returns a file's rule as a programmer would have written it in Go.
func (f Framework[C, H]) translate(written *match.Rule, read func(match.Field) func(C) string) sluice.Rule[C, H] {
	r := sluice.Rule[C, H]{Limiter: written.Limiter, Headers: written.Headers}
	var parts []func(C) string
	for _, field := range written.Key {
		parts = append(parts, read(field))
	}
	if len(parts) == 1 {
		r.Key = parts[0]
	} else if len(parts) > 1 {
		r.Key = Join(parts)
	}
	if written.Plan != nil {
		r.Plan = read(*written.Plan)
	}
	if written.Cost > 1 {
		r.Cost = func(C) int { return written.Cost }
	}
	if written.FailuresOnly {
		r.Settle = func(_ C, status int) int { return FailuresOnly(status) * max(written.Cost, 1) }
	}
	if written.Response.Body != "" {
		r.OnRefused = f.OnRefused(written.Response.Write)
	}
	return r
}

// reader returns the key function that reads the field.
func (f Framework[C, H]) reader(field match.Field, client *clientip.Resolver) func(C) string {
	switch field.Kind {
	case match.FieldIP:
		return addressFunc(f.Request, client)
	case match.FieldRoute:
		return f.Route
	case match.FieldBasicUser:
		return func(c C) string { return BasicUser(f.Request(c)) }
	case match.FieldHeader:
		return Header(f.Request, field.Name)
	case match.FieldValue:
		return f.Value(field.Name)
	default:
		return Const[C](EveryoneKey)
	}
}
