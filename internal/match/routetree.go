package match

import (
	"net/url"
	"path"
	"strings"
)

// A routeTree finds the route conditions that a path meets. Each level of the tree is one segment.
type routeTree struct {
	children  map[string]*routeTree // by literal segment
	parameter *routeTree            // for any segment
	here      marks                 // the conditions met by a path that ends here
	below     marks                 // those met by a path that ends here or goes on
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
// "..", or nothing. So one path can have several meanings. A rule's match is met by any of them, and
// its exemption only by a path that has a single meaning. Both also try the pattern that the router chose.
func (t *routeTree) mark(p planes, u *url.URL, route string, ambiguous ambiguity) {
	given := u.Path
	if !strings.HasPrefix(given, "/") {
		given = "/" + given
	}
	given, cleaned := strings.TrimSuffix(given, "/"), strings.TrimSuffix(path.Clean(given), "/")
	hidesSlash := u.RawPath != "" && strings.Count(u.RawPath, "/") != strings.Count(u.Path, "/")
	if ambiguous == ambiguousMeets || given == cleaned && !hidesSlash {
		t.walk(p, given, false)
	}
	if ambiguous == ambiguousMeets && given != cleaned {
		t.walk(p, cleaned, false)
	}
	if ambiguous == ambiguousMeets && hidesSlash {
		t.walk(p, strings.TrimSuffix(u.RawPath, "/"), true)
		t.walk(p, strings.TrimSuffix(path.Clean(u.RawPath), "/"), true)
	}
	if route = exactPath(route); route != "" && route != given {
		t.walk(p, route, false)
	}
}

// exactPath returns the path of a router's pattern, without ServeMux's method and host. It is "" for
// a pattern that may stand for a whole subtree, which says less than the request's path does.
func exactPath(route string) string {
	start := strings.IndexByte(route, '/')
	if start < 0 || strings.HasSuffix(route, "/") || isCatchAll(route[strings.LastIndexByte(route, '/')+1:]) {
		return ""
	}
	return strings.TrimSuffix(route[start:], "/{$}")
}

// isCatchAll reports whether the last segment of a router's pattern stands for the rest of the path.
func isCatchAll(segment string) bool {
	return strings.HasPrefix(segment, "*") || strings.HasPrefix(segment, "{") && strings.HasSuffix(segment, "...}")
}

// walk sets the bits of the patterns that match the rest of a path, which is "" or starts with a slash.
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
