package match

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// A RoutePattern is the set of paths that one route of a rules file stands for.
type RoutePattern struct {
	segments []string // decoded; anySegment stands for a parameter
	below    bool     // whether longer paths match too
}

const anySegment = "" // a literal segment is never empty

const (
	// routerName is the name of a parameter in a Go router: anything but what patterns are made of.
	routerName = `[^*{}.:$,|()\[\]<>\\^+?#=]+`
	// identifier is the name of a parameter in square or angle brackets.
	identifier = `[\pL_][\pL\pN_-]*`
)

// The forms of a segment.
var (
	oneSegment = regexp.MustCompile(strings.NewReplacer("NAME", routerName, "ID", identifier).Replace(
		`^(\*|:NAME(<ID>)?|\{NAME\}|\[ID\]|<(ID:)?ID>)$`))
	restOfPath = regexp.MustCompile(strings.NewReplacer("NAME", routerName, "ID", identifier).Replace(
		`^(\*(NAME)?|\{(NAME)?\.\.\.\}|\[\.\.\.ID\]|\[\[\.\.\.ID\]\]|<path:ID>)$`))
	// characterClass tells [a-z] from [id] and [user-id].
	characterClass = regexp.MustCompile(`^\[_?(\w-\w)+[_-]*\]$`)
	// patternSyntax finds signs of a regular expression or a glob. It leaves alone what real paths have,
	// as in /$metadata, /c++ and /Products(1).
	patternSyntax = regexp.MustCompile(`[*{}\[\]<>|\\^]|\.\+|\(\?|.\$$|^\.\.\.$|^:.*[(),+]`)
)

// ParseRoute reads a pattern as routers spell it. One segment is :id, {id}, <id>, [id] or *, and the
// rest of the path is a last *, *name, {name...}, <path:name> or [...name].
func ParseRoute(text string) (RoutePattern, error) {
	p, err := parseRoute(text)
	if err != nil {
		if meant := respellRoute(text); meant != "" {
			return p, fmt.Errorf("%w; write %s", err, meant)
		}
	}
	return p, err
}

func parseRoute(text string) (RoutePattern, error) {
	var p RoutePattern
	switch {
	case text == "/":
		return p, nil
	case !strings.HasPrefix(text, "/"):
		return p, errors.New(`it must start with "/"; methods and the Host header are matched apart`)
	case strings.HasSuffix(text, "/"):
		return p, fmt.Errorf("the last slash is ambiguous; write %q for the one path, or %q for all below it too", strings.TrimRight(text, "/"), text+"*")
	}
	segments := strings.Split(text[1:], "/")
	for i, segment := range segments {
		switch rest := restOfPath.MatchString(segment); {
		case rest && i == len(segments)-1:
			p.below = true
		case segment == "*" || !rest && isParameter(segment):
			p.segments = append(p.segments, anySegment)
		default:
			literal, err := parseLiteral(segment)
			if err != nil {
				return p, err
			}
			p.segments = append(p.segments, literal)
		}
	}
	return p, nil
}

func isParameter(segment string) bool {
	return oneSegment.MatchString(segment) && !characterClass.MatchString(segment)
}

// parseLiteral decodes a segment that stands for itself.
func parseLiteral(segment string) (string, error) {
	plain := strings.ReplaceAll(segment, `\:`, "%3A") // as Gin and Echo write a colon that starts no parameter
	literal, err := url.PathUnescape(plain)
	switch {
	case patternSyntax.MatchString(plain):
		return "", fmt.Errorf(`%.40q is a pattern, and a wildcard must be a whole segment: ":name" for one, or a last "*" for the rest`, segment)
	case strings.ContainsAny(segment, "?#"):
		return "", errors.New("a query, a fragment or an optional part cannot be in a route")
	case err != nil || literal == "" || literal == "." || literal == "..":
		return "", fmt.Errorf("%.40q is not a path segment", segment)
	}
	return literal, nil
}
