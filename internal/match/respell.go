package match

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file guesses which routes a regular expression or a glob was meant as, for an error message.

// Past these sizes a guess would not help, and could take long to make.
const (
	maxGuesses     = 8
	maxGuessedText = 256
)

var (
	anything     = regexp.MustCompile(`^(\*\*|\.\.\.|\(?\.[*+]\)?|:\w+[*+]|\{\*\w*\})$`)
	alternatives = regexp.MustCompile(`^[{(\[]?(?:\?:)?([\w.-]+(?:[,|][\w.-]+)+)[\])}]?$`)
	optional     = regexp.MustCompile(`^(:\w+)\?$`)
	// variable is a segment with no fixed text, such as [0-9]+, \d+, {id:[0-9]+} or :id(\d+).
	variable = regexp.MustCompile(`^(\\\w|([\[(\\]|\$?\{+\w+[:}]|:\w+[(<]).*[\])}>+*?]|\$\{\w+\})$`)
	// outsideSegments respells what has to go before a regular expression can be split at its slashes.
	outsideSegments = strings.NewReplacer("[^/]", `\w`, `\/`, "/", `\.`, ".")
)

// respellRoute returns the route or the list of routes that a text was probably meant as, in YAML, or ""
// if it has no good guess.
func respellRoute(text string) string {
	text, rooted := strings.CutPrefix(outsideSegments.Replace(withoutAnchors(text)), "/")
	if !rooted || len(text) > maxGuessedText {
		return ""
	}
	routes, segments := []string{""}, strings.Split(text, "/")
	for i, segment := range segments {
		var longer []string
		for _, route := range routes {
			for _, ending := range respellSegment(segment, i == len(segments)-1) {
				longer = append(longer, route+ending)
			}
		}
		if routes = longer; len(routes) > maxGuesses {
			return ""
		}
	}
	if slices.ContainsFunc(routes, func(route string) bool { _, err := parseRoute(route); return err != nil }) {
		return ""
	}
	for i, route := range routes {
		routes[i] = strconv.Quote(route)
	}
	if len(routes) == 1 {
		return routes[0]
	}
	return "[" + strings.Join(routes, ", ") + "]"
}

// withoutAnchors respells a regular expression's ^ and $, and ServeMux's {$}.
func withoutAnchors(text string) string {
	if exact, ok := strings.CutSuffix(text, "/{$}"); ok {
		return cmp.Or(exact, "/")
	}
	text, fromStart := strings.CutPrefix(text, "^")
	text, toEnd := strings.CutSuffix(text, "$")
	if fromStart && !toEnd && !anything.MatchString(path.Base(text)) {
		return strings.TrimSuffix(text, "/") + "/*"
	}
	return strings.TrimSuffix(text, "/?")
}

// respellSegment returns each thing that the segment can add to a route, with its slash.
func respellSegment(segment string, last bool) []string {
	if m := alternatives.FindStringSubmatch(segment); m != nil && patternSyntax.MatchString(segment) {
		return strings.Fields("/" + strings.NewReplacer(",", " /", "|", " /").Replace(m[1]))
	}
	switch {
	case last && anything.MatchString(segment):
		return []string{"/*"}
	case optional.MatchString(segment):
		return []string{"", "/" + strings.TrimSuffix(segment, "?")}
	case variable.MatchString(segment) && patternSyntax.MatchString(segment):
		return []string{"/:id"}
	default:
		return []string{"/" + segment}
	}
}
