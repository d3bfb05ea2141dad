package rules

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A node is a value in the file, with the names of the fields around it, for error messages.
type node struct {
	*yaml.Node
	where string // such as `rule "api": match: `
}

func (n node) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %s%w", n.Line, n.where, fmt.Errorf(format, args...))
}

// locate adds n's place in the file to an error, which may be nil.
func (n node) locate(err error) error {
	if err == nil {
		return nil
	}
	return n.errorf("%w", err)
}

func (n node) child(value *yaml.Node, name string) node {
	if value.Alias != nil {
		value = value.Alias
	}
	if name != "" {
		return node{value, fmt.Sprintf("%s%.60s: ", n.where, quoteless(name))}
	}
	return node{value, n.where}
}

// quoteless escapes what cannot be printed in a name, as %q does, but adds no quotes.
func quoteless(name string) string { return strings.Trim(strconv.Quote(name), `"`) }

func (n node) isNull() bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func (n node) expect(kind yaml.Kind, what string) error {
	switch {
	case n.isNull():
		return n.errorf("has no value; expected %s", what)
	case n.Kind == kind:
		return nil
	case n.Kind == yaml.ScalarNode:
		return n.errorf("expected %s, not %.60q", what, n.Value)
	case n.Kind == yaml.SequenceNode:
		return n.errorf("expected %s, not a list", what)
	default:
		return n.errorf("expected %s, not fields; text that has braces or \": \" in it goes in quotes", what)
	}
}

// text returns a value as it was typed, so that 007 or 1.10 does not pass through a number.
func (n node) text() (string, error) {
	if err := n.expect(yaml.ScalarNode, "text"); err != nil {
		return "", err
	}
	text := strings.TrimSpace(n.Value)
	if text == "" {
		return "", n.errorf("is empty")
	}
	return text, nil
}

func (n node) number(least, most int) (int, error) {
	text, err := n.text()
	if err != nil {
		return 0, err
	}
	number, err := strconv.Atoi(wholeNumber(text))
	if err != nil || number < least || number > most {
		return 0, n.errorf("%.60q is not a whole number from %d to %d", text, least, most)
	}
	return number, nil
}

// wholeNumber returns the digits of 10_000, or of 2.0, which is how some encoders write 2.
func wholeNumber(text string) string {
	return strings.TrimSuffix(strings.ReplaceAll(text, "_", ""), ".0")
}

var truths = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

// choose returns the meaning of a word, in any letter case.
func choose[T any](n node, words map[string]T) (meaning T, err error) {
	text, err := n.text()
	if err != nil {
		return meaning, err
	}
	meaning, ok := words[strings.ToLower(text)]
	if !ok {
		return meaning, n.errorf("%.60q is not one of %s", text, listKeys(words))
	}
	return meaning, nil
}

func listKeys[T any](m map[string]T) string { return strings.Join(slices.Sorted(maps.Keys(m)), ", ") }

// items returns a list's items, or one value that stands in place of a list. Lists within it are
// flattened, so that aliases of lists can be combined.
func (n node) items() []node {
	if n.Kind != yaml.SequenceNode {
		return []node{n}
	}
	var items []node
	for _, item := range n.Content {
		items = append(items, n.child(item, "").items()...)
	}
	return items
}

// listOf reads each item of a list that must have some.
func listOf[T any](n node, read func(node) (T, error)) ([]T, error) {
	items := n.items()
	if len(items) == 0 {
		return nil, n.errorf("an empty list could mean all or none; give it an item or leave the field out")
	}
	list := make([]T, len(items))
	for i, item := range items {
		var err error
		if list[i], err = read(item); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// A pair is one entry of a mapping.
type pair struct {
	name       string
	key, value node
}

// pairs returns a mapping's entries, followed by those that "<<" merges in and it does not override.
func (n node) pairs() ([]pair, error) {
	if err := n.expect(yaml.MappingNode, "fields, as in \"name: value\""); err != nil {
		return nil, err
	}
	var own, merged []pair
	lines := map[string]int{}
	for entry := range slices.Chunk(n.Content, 2) {
		key := n.child(entry[0], "")
		name, err := key.text()
		if err != nil {
			return nil, err
		}
		if line, twice := lines[name]; twice {
			return nil, key.errorf("%.60q is given twice, first on line %d", name, line)
		}
		lines[name] = key.Line
		if key.Tag != "!!merge" {
			own = append(own, pair{name, key, n.child(entry[1], name)})
			continue
		}
		sources, err := listOf(n.child(entry[1], ""), node.pairs)
		if err != nil {
			return nil, err
		}
		merged = slices.Concat(sources...)
	}
	for _, p := range merged {
		if _, overridden := lines[p.name]; !overridden {
			own, lines[p.name] = append(own, p), p.key.Line
		}
	}
	return own, n.checkCommas(own)
}

// checkCommas explains a value in braces that a comma has cut in two.
func (n node) checkCommas(pairs []pair) error {
	for i, p := range pairs {
		if i > 0 && n.Style&yaml.FlowStyle != 0 && p.value.isNull() {
			return p.key.errorf("%.60q has no value; inside braces a comma starts the next field, so put text that has one in quotes", p.name)
		}
	}
	return nil
}

// fields says how to read each field that a mapping may have.
type fields map[string]func(node) error

// into returns a field's reader that stores what read returns.
func into[T any](dst *T, read func(node) (T, error)) func(node) error {
	return func(n node) (err error) {
		*dst, err = read(n)
		return err
	}
}

func intoList[T any](dst *[]T, read func(node) (T, error)) func(node) error {
	return into(dst, func(n node) ([]T, error) { return listOf(n, read) })
}

func intoChoice[T any](dst *T, words map[string]T) func(node) error {
	return into(dst, func(n node) (T, error) { return choose(n, words) })
}

// read reads a mapping, and returns the values of the fields that it has.
func (n node) read(known fields) (given map[string]node, err error) {
	pairs, err := n.pairs()
	if err != nil {
		return nil, err
	}
	given = map[string]node{}
	for _, p := range pairs {
		read, ok := known[p.name]
		if !ok {
			return nil, unknownField(p, known)
		}
		if err := read(p.value); err != nil {
			return nil, err
		}
		given[p.name] = p.value
	}
	return given, nil
}

// lookup returns one field of a mapping, if it is plain text, without reading the others.
func (n node) lookup(name string) (value node, ok bool) {
	pairs, _ := n.pairs() // read reports the error
	i := slices.IndexFunc(pairs, func(p pair) bool { return p.name == name && p.value.Kind == yaml.ScalarNode })
	if i < 0 {
		return node{}, false
	}
	return pairs[i].value, true
}

// later is the reader of a field that depends on others, and is read after them.
func later(node) error { return nil }
