package rules

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"

	"go.yaml.in/yaml/v3"
)

const (
	// maxExpandedSize bounds what aliases can make of a file. No file without them reaches it.
	maxExpandedSize = 2 * maxFileSize
	maxDepth        = 32
)

// decode returns the file's one YAML document, which is safe to walk through its aliases.
func decode(data []byte) (node, error) {
	documents, err := decodeAll(data)
	switch {
	case err != nil:
		return node{}, locateSyntaxError(data, err)
	case len(documents) == 0:
		return node{}, errors.New(`the file is empty; for no limits at all, write "rules: []"`)
	case len(documents) > 1:
		return node{}, node{Node: documents[1]}.errorf(`a second document starts here; remove the "---" before it`)
	}
	room := maxExpandedSize
	return node{Node: documents[0]}, measure(documents[0], documents[0], 0, &room)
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
	return fmt.Errorf("line %d: not valid YAML at %.60q: %.200s%s", at+1, lines[at], cause, hint(lines[:at+1]))
}

var bareStar = regexp.MustCompile(`[\s\[]\*([\s,}\]/]|$)`)

// hint names the usual causes of a syntax error on the last line, where the parser's words do not.
func hint(lines [][]byte) string {
	last := lines[len(lines)-1]
	noBreak := slices.IndexFunc(lines, func(line []byte) bool { return bytes.Contains(line, []byte(":\u00a0")) })
	switch {
	case bytes.HasPrefix(bytes.TrimLeft(last, " "), []byte("\t")):
		return "; indent with spaces, not tabs"
	case bareStar.Match(last):
		return `; put "*" in quotes`
	case bytes.Contains(last, []byte("/{")) || bytes.Contains(last, []byte("/:")):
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
