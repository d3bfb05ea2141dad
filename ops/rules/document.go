package rules

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxExpandedSize bounds what aliases can make of a file. No file without them reaches it.
	maxExpandedSize = 2 * maxFileSize
	maxDepth        = 32
)

// decode returns the file's one document, YAML or JSON, which is safe to walk through its aliases.
func decode(data []byte) (node, error) {
	// The YAML parser would do this for itself, but JSON and the lines in errors need it too.
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return node{}, fmt.Errorf("line 1: %w", err)
	}
	if json.Valid(data) && utf8.Valid(data) {
		return measured(decodeJSON(data))
	}
	documents, err := decodeAll(data)
	switch {
	case err != nil:
		return node{}, locateSyntaxError(data, err)
	case len(documents) == 0:
		return node{}, errors.New(`the file is empty; for no limits at all, write "rules: []"`)
	case len(documents) > 1:
		return node{}, node{Node: documents[1]}.errorf(`a second document starts here; remove the "---" before it`)
	}
	return measured(documents[0])
}

func measured(root *yaml.Node) (node, error) {
	room := maxExpandedSize
	return node{Node: root}, measure(root, root, 0, &room)
}

// decodeAll returns the documents that have something in them.
func decodeAll(data []byte) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); len(documents) < 2; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if root := (node{Node: document.Content[0]}); !root.isNull() {
			documents = append(documents, root.Node)
		}
	}
	return documents, nil
}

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
	bareStar = regexp.MustCompile(`[\s\[]\*([\s,}\]/]|$)`)
	// spacedKey finds "key: header: X-Api-Key", and twoColons any other line with two fields' colons.
	spacedKey = regexp.MustCompile(`(?i)\b((?:key|plan): +(?:header|value)): +([\w.-]{1,60})`)
	twoColons = regexp.MustCompile(`^[ -]*(\w{1,60}): +([^\s{\["'].{0,60}?: .{1,100}?)\s*$`)
)

// hint names the usual causes of a syntax error on the last line, where the parser's words do not.
func hint(lines [][]byte, cause string) string {
	last := lines[len(lines)-1]
	noBreak := slices.IndexFunc(lines, func(line []byte) bool { return bytes.Contains(line, []byte(":\u00a0")) })
	switch {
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

// measure subtracts n's size, with aliases expanded, from room, and fails if that runs out. Written is
// where an error is reported: n itself, or the alias that led to it.
func measure(n, written *yaml.Node, depth int, room *int) error {
	switch *room -= 1 + len(n.Value); {
	case *room < 0:
		return node{Node: written}.errorf("aliases expand the file past the 2 MB allowed")
	case depth > maxDepth:
		return node{Node: written}.errorf("nested over %d deep, or an alias holds itself", maxDepth)
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str":
		return node{Node: n}.errorf(`%.60q is a YAML tag; put a value that starts with "!" in quotes`, n.Tag)
	case n.Alias != nil:
		return measure(n.Alias, written, depth+1, room)
	}
	for _, child := range n.Content {
		place := written
		if written == n {
			place = child
		}
		if err := measure(child, place, depth+1, room); err != nil {
			return err
		}
	}
	return nil
}
