package rules

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
