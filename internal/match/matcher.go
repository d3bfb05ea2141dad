package match

import (
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/clientip"
)

// A Matcher finds the rules that apply to a request. It is safe for concurrent use.
type Matcher[C any] struct {
	match, except *index[C]
}

// NewMatcher indexes the rules. Read returns the function that reads a field of a request.
func NewMatcher[C any](rules []*Rule, client *clientip.Resolver, read func(Field) func(C) string) *Matcher[C] {
	var match, except [][]Clause
	for _, r := range rules {
		match, except = append(match, r.Match), append(except, r.Except)
	}
	return &Matcher[C]{newIndex(match, ambiguousMeets, client, read), newIndex(except, ambiguousFails, client, read)}
}

// Find returns the positions of the rules that apply to the request, in order. It uses the capacity of
// room, and so need not allocate.
func (m *Matcher[C]) Find(room []int, c C, r *http.Request) []int {
	matched := m.match.appendMet(room[:0], c, r, nil)
	if !slices.ContainsFunc(matched, m.except.hasClauses) {
		return matched
	}
	var exemptRoom [8]int
	exempt := m.except.appendMet(exemptRoom[:0], c, r, matched)
	return slices.DeleteFunc(matched, func(rule int) bool {
		_, found := slices.BinarySearch(exempt, rule)
		return found
	})
}
