package rules

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"
)

// This file gives an error of the YAML parser its line, and says how to mend the usual ones.

var yamlPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// locateSyntaxError finds an error's line: the last of the shortest start of the file that has the
// same error. The parser names no line for
// some errors, and for a bad indent only the start of the enclosing block, which may be far above.
func locateSyntaxError(data []byte, err error) error {
	lines := bytes.Split(data, []byte("\n"))
	at := sort.Search(len(lines)-1, func(i int) bool {
		_, sooner := decodeAll(bytes.Join(lines[:i+1], []byte("\n")))
		return sooner != nil && sooner.Error() == err.Error()
	})
	cause := yamlPrefix.ReplaceAllString(err.Error(), "")
	return fmt.Errorf("line %d: not valid YAML at %.60q: %.200s%s", at+1, lines[at], cause, hint(lines[:at+1], cause))
}

var (
	bareStar     = regexp.MustCompile(`[\s\[]\*([\s,}\]/]|$)`)
	slashComment = regexp.MustCompile(`^\s*(//|/\* )`)
	// spacedKey finds "key: header: X-Api-Key", and twoColons any other line with two fields' colons.
	spacedKey = regexp.MustCompile(`(?i)\b((?:key|plan): +(?:header|value)): +([\w.-]{1,60})`)
	twoColons = regexp.MustCompile(`^[ -]*(\w{1,60}): +([^\s{\["'].{0,60}?: .{1,100}?)\s*$`)
)

// hint names the usual causes of a syntax error on the last line, where the parser's words do not.
func hint(lines [][]byte, cause string) string {
	last := lines[len(lines)-1]
	noBreak := slices.IndexFunc(lines, func(line []byte) bool { return bytes.Contains(line, []byte(":\u00a0")) })
	comment := slices.IndexFunc(lines, slashComment.Match)
	switch {
	case bytes.HasPrefix(last, []byte("```")):
		return "; remove the lines of ``` around the file"
	case comment >= 0:
		return fmt.Sprintf(`; line %d looks like a comment, which starts with "#"`, comment+1)
	case bytes.HasPrefix(bytes.TrimLeft(last, " "), []byte("\t")):
		return "; indent with spaces, not tabs"
	case bareStar.Match(last):
		return `; put "*" in quotes`
	case spacedKey.Match(last):
		m := spacedKey.FindSubmatch(last)
		return fmt.Sprintf(`; write "%s:%s", with no space after the second colon`, m[1], m[2])
	case twoColons.Match(last):
		m := twoColons.FindSubmatch(last)
		if slices.Contains([]string{"match", "except", "plans", "response", "headers", "values"}, string(m[1])) {
			return fmt.Sprintf("; write %q", fmt.Sprintf("%s: {%s}", m[1], m[2]))
		}
		return `; put text that has ": " in it in quotes`
	case strings.Contains(cause, "escape"):
		return "; put text that has a backslash in single quotes"
	case bytes.Contains(last, []byte("/{")) || bytes.Contains(last, []byte("/:")) || bytes.Contains(last, []byte("/[")):
		return "; put a route that has parameters in quotes"
	case bytes.Contains(last, []byte("::")):
		return "; put an IPv6 address in quotes"
	case noBreak >= 0:
		return fmt.Sprintf("; line %d has a no-break space after a colon", noBreak+1)
	default:
		return ""
	}
}
