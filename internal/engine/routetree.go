package engine

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
)

// A RoutePattern is a set of paths.
type RoutePattern struct {
	segments []string // decoded; anySegment stands for a parameter
	below    bool     // whether longer paths match too
}

const anySegment = "" // which no literal is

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

// A routeTree has the conditions on the path, one level for each segment.
type routeTree struct {
	children    map[string]*routeTree
	parameter   *routeTree
	here, below marks
}

func (t *routeTree) add(patterns []RoutePattern, m mark) {
	for _, pattern := range patterns {
		node := t
		for _, segment := range pattern.segments {
			node = node.child(segment)
		}
		if pattern.below {
			node.below.add(m)
		} else {
			node.here.add(m)
		}
	}
}

func (t *routeTree) child(segment string) *routeTree {
	if segment != anySegment {
		return ensure(&t.children, segment)
	}
	if t.parameter == nil {
		t.parameter = new(routeTree)
	}
	return t.parameter
}

// mark sets the bits of the patterns that match the request.
//
// Routers differ on whether they clean a path and whether %2F divides it, and a parameter may take in
// "..", or nothing. So a match tries every reading, and an exemption only a path that has one. Both
// try the route that the router chose.
func (t *routeTree) mark(p planes, u *url.URL, route string, doubt doubt) {
	given := u.Path
	if !strings.HasPrefix(given, "/") {
		given = "/" + given
	}
	given, cleaned := strings.TrimSuffix(given, "/"), strings.TrimSuffix(path.Clean(given), "/")
	hidesSlash := u.RawPath != "" && strings.Count(u.RawPath, "/") != strings.Count(u.Path, "/")
	if doubt == inDoubtMet || given == cleaned && !hidesSlash {
		t.walk(p, given, false)
	}
	if doubt == inDoubtMet && given != cleaned {
		t.walk(p, cleaned, false)
	}
	if doubt == inDoubtMet && hidesSlash {
		t.walk(p, strings.TrimSuffix(u.RawPath, "/"), true)
		t.walk(p, strings.TrimSuffix(path.Clean(u.RawPath), "/"), true)
	}
	if route = closedRoute(route); route != "" && route != given {
		t.walk(p, route, false)
	}
}

// closedRoute returns the path of a router's pattern, without ServeMux's method and host. It is "" for
// a pattern that may stand for a whole subtree, which says less than the request's path does.
func closedRoute(route string) string {
	start := strings.IndexByte(route, '/')
	if start < 0 || strings.HasSuffix(route, "/") || isCatchAll(route[strings.LastIndexByte(route, '/')+1:]) {
		return ""
	}
	return strings.TrimSuffix(route[start:], "/{$}")
}

// walk follows a path that is "" or starts with a slash.
func (t *routeTree) walk(p planes, rest string, escaped bool) {
	p.set(&t.below)
	if rest == "" {
		p.set(&t.here)
		return
	}
	segment := rest[1:]
	if end := strings.IndexByte(segment, '/'); end >= 0 {
		segment = segment[:end]
	}
	rest = rest[1+len(segment):]
	if escaped {
		segment, _ = url.PathUnescape(segment) // net/http refuses a path with a bad escape
	}
	if child := t.children[segment]; child != nil {
		child.walk(p, rest, escaped)
	}
	if t.parameter != nil {
		t.parameter.walk(p, rest, escaped)
	}
}
