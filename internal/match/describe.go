package match

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Scope says to a person which requests the rule applies to, as in "POST /login". It is "" for all requests.
// It leaves out the values that a header must have, which may be secrets.
func (r *Rule) Scope() string {
	scope := describeClauses(r.Match)
	if len(r.Except) > 0 {
		return cmp.Or(scope, "all requests") + ", except " + describeClauses(r.Except)
	}
	return scope
}

func describeClauses(clauses []Clause) string {
	texts := make([]string, len(clauses))
	for i := range clauses {
		if texts[i] = clauses[i].describe(); texts[i] == "" {
			return ""
		}
	}
	return strings.Join(texts, "; ")
}

func (c *Clause) describe() string {
	words := []string{describeList(c.Methods), describeList(c.Routes)}
	if c.Preflight {
		words = append(words, "preflights")
	}
	if len(c.Addresses.Prefixes) > 0 {
		words = append(words, "from", describeList(c.Addresses.Prefixes))
	}
	if c.Addresses.Sockets {
		words = append(words, "from unix sockets")
	}
	for _, test := range c.Fields {
		if len(test.Values) > 0 {
			words = append(words, "with certain values of", test.Name)
		} else {
			words = append(words, "with", test.Name)
		}
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

func describeList[T any](items []T) string {
	const most = 4
	var texts []string
	for _, item := range items[:min(len(items), most)] {
		texts = append(texts, fmt.Sprint(item))
	}
	if len(items) > most {
		texts = append(texts, fmt.Sprintf("%d more", len(items)-most))
	}
	return strings.Join(texts, ", ")
}

// String writes a parameter as {} and the rest of the path as *, however the file spelled them.
func (p RoutePattern) String() string {
	var segments []string
	for _, segment := range p.segments {
		segments = append(segments, cmp.Or(segment, "{}"))
	}
	if p.below {
		segments = append(segments, "*")
	}
	return "/" + strings.Join(segments, "/")
}
