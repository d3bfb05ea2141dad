package match

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// A RoutePattern is the set of paths that one route of a rules file stands for.
type RoutePattern struct {
	segments []string // decoded; anySegment stands for a parameter
	below    bool     // whether longer paths match too
}

const anySegment = "" // a literal segment is never empty

// ParseRoute reads a pattern as Gin, Echo or ServeMux spell it: /users/:id, /users/{id}, /files/*,
// /files/*name or /files/{name...}.
func ParseRoute(text string) (RoutePattern, error) {
	var p RoutePattern
	switch {
	case text == "/":
		return p, nil
	case !strings.HasPrefix(text, "/"):
		return p, errors.New(`it must start with "/"; methods and the Host header are matched apart`)
	case strings.ContainsAny(text, "?#"):
		return p, errors.New("a query or a fragment is no part of a route")
	case strings.HasSuffix(text, "/"):
		return p, fmt.Errorf("the last slash is ambiguous; write %q for the one path, or %q for all below it too", strings.TrimRight(text, "/"), text+"*")
	}
	segments := strings.Split(text[1:], "/")
	for i, segment := range segments {
		last := i == len(segments)-1
		literal, err := url.PathUnescape(segment)
		switch {
		case isCatchAll(segment) && last && !strings.ContainsAny(strings.TrimSuffix(segment[1:], "...}"), "*."):
			p.below = true
		case segment == "*" || isParameter(segment):
			p.segments = append(p.segments, anySegment)
		case strings.ContainsAny(segment, "*{}"):
			return p, fmt.Errorf(`in %q, a wildcard must be a whole segment: "*" or ":name" for one, or a last "*" for the rest`, segment)
		case err != nil || literal == "" || literal == "." || literal == "..":
			return p, fmt.Errorf("%q is not a path segment", segment)
		default:
			p.segments = append(p.segments, literal)
		}
	}
	return p, nil
}

func isCatchAll(segment string) bool {
	return strings.HasPrefix(segment, "*") || strings.HasPrefix(segment, "{") && strings.HasSuffix(segment, "...}")
}

func isParameter(segment string) bool {
	name, ok := strings.CutPrefix(segment, ":")
	if !ok && strings.HasPrefix(segment, "{") {
		name, ok = strings.CutSuffix(segment[1:], "}")
	}
	return ok && name != "" && !strings.ContainsAny(name, "*{}.:$")
}
