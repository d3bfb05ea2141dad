// Package roster gives each of a service's parts a name that no other of its kind has.
package roster

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/match"
	"github.com/sluice/sluice/ops"
	"github.com/sluice/sluice/ops/rules"
)

// Named is a part and its name, which is valid UTF-8.
type Named[T any] struct {
	Name string
	Part T
}

// Find returns the part that has the name.
func Find[T any](list []Named[T], name string) (part T, ok bool) {
	if i := slices.IndexFunc(list, func(n Named[T]) bool { return n.Name == name }); i >= 0 {
		return list[i].Part, true
	}
	return part, false
}

// A Roster is a checked copy of ops.Parts. It is safe for concurrent use.
type Roster struct {
	Files      []Named[*rules.Set]
	Shedders   []Named[*core.Shedder]
	Transports []Named[*breaker.Transport]
	limiters   []*core.Limiter
}

// New returns an error that names the field at fault.
func New(parts ops.Parts) (*Roster, error) {
	for field, hasNil := range map[string]bool{
		"Parts.Rules":      slices.Contains(parts.Rules, nil),
		"Parts.Limiters":   slices.Contains(parts.Limiters, nil),
		"Parts.Shedders":   slices.Contains(parts.Shedders, nil),
		"Parts.Transports": slices.Contains(slices.Collect(maps.Values(parts.Transports)), nil),
	} {
		if hasNil {
			return nil, fmt.Errorf("%s has a nil", field)
		}
	}
	r := &Roster{
		Files: name(parts.Rules, func(s *rules.Set) string {
			return strings.ToValidUTF8(filepath.Base(s.Status().Path), "?")
		}),
		Shedders: name(parts.Shedders, (*core.Shedder).Name),
		limiters: slices.Clone(parts.Limiters),
	}
	for _, name := range slices.Sorted(maps.Keys(parts.Transports)) {
		if name == "" || !utf8.ValidString(name) {
			return nil, fmt.Errorf("Parts.Transports has the name %q, must be UTF-8 and not empty", name)
		}
		r.Transports = append(r.Transports, Named[*breaker.Transport]{name, parts.Transports[name]})
	}
	return r, nil
}

// A Limiter is a limiter and what its rules file says about it.
type Limiter struct {
	Limiter *core.Limiter
	// HasNamesake reports that another limiter has the same name, so that their events cannot be told apart.
	HasNamesake bool

	// The rest is empty for a limiter made in Go. KeyedBy is the file's word for what a request counts against,
	// such as "ip".
	KeyedBy    string
	IPv6Prefix int
	// Rules are those that charge the limiter: its own, and any that share it.
	Rules []*match.Rule
}

// Limiters lists the limiters as they are now. Those made in Go come first, so that no reload can take
// their names.
func (r *Roster) Limiters() []Named[Limiter] {
	all, inFiles := slices.Clone(r.limiters), map[*core.Limiter]Limiter{}
	for _, set := range r.Files {
		file := set.Part.Live().Pin()
		set.Part.Live().Unpin()
		charging := map[*core.Limiter][]*match.Rule{}
		for _, rule := range file.Rules {
			charging[rule.Limiter] = append(charging[rule.Limiter], rule)
		}
		for _, rule := range set.Part.Rules() {
			all = append(all, rule.Limiter)
			inFiles[rule.Limiter] = Limiter{KeyedBy: rule.Key, IPv6Prefix: file.IPv6Prefix, Rules: charging[rule.Limiter]}
		}
	}
	var list []Named[Limiter]
	limiters, withName := name(all, (*core.Limiter).Name), map[string]int{}
	for _, named := range limiters {
		withName[named.Part.Name()]++
	}
	for _, named := range limiters {
		l := inFiles[named.Part]
		l.Limiter, l.HasNamesake = named.Part, withName[named.Part.Name()] > 1
		list = append(list, Named[Limiter]{named.Name, l})
	}
	return list
}

// name lists each part once.
func name[T comparable](parts []T, nameOf func(T) string) (list []Named[T]) {
	listed, taken := map[T]bool{}, map[string]bool{}
	for _, part := range parts {
		if listed[part] {
			continue
		}
		name := nameOf(part)
		for n := 2; taken[name]; n++ {
			name = fmt.Sprintf("%s#%d", nameOf(part), n)
		}
		list, listed[part], taken[name] = append(list, Named[T]{name, part}), true, true
	}
	return list
}
