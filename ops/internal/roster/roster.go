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

// Limiters lists the limiters as they are now. Those made in Go have no Key, and come first so that
// no reload can take their names.
func (r *Roster) Limiters() []Named[rules.Rule] {
	all, keys := slices.Clone(r.limiters), map[*core.Limiter]string{}
	for _, file := range r.Files {
		for _, rule := range file.Part.Rules() {
			all, keys[rule.Limiter] = append(all, rule.Limiter), rule.Key
		}
	}
	var list []Named[rules.Rule]
	for _, l := range name(all, (*core.Limiter).Name) {
		list = append(list, Named[rules.Rule]{l.Name, rules.Rule{Limiter: l.Part, Key: keys[l.Part]}})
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
