package rules

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/internal/match"
)

var fieldWords = []string{
	match.FieldIP: "ip", match.FieldRoute: "route", match.FieldBasicUser: "basic_user",
	match.FieldHeader: "header", match.FieldValue: "value", match.FieldEveryone: "everyone",
}

// readField reads what a key or a plan comes from, such as ip or header:X-Api-Key.
func readField(n node) (match.Field, error) {
	if n.Kind == yaml.MappingNode && len(n.Content) == 2 { // "header: X-Api-Key", typed with a space
		pairs, err := n.pairs()
		if err != nil || len(pairs) != 1 {
			return match.Field{}, n.errorf("expected a form such as header:X-Api-Key")
		}
		name, err := pairs[0].value.text()
		if err != nil {
			return match.Field{}, err
		}
		return newField(n, pairs[0].name+":"+name)
	}
	text, err := n.text()
	if err != nil {
		return match.Field{}, err
	}
	return newField(n, text)
}

func newField(n node, text string) (field match.Field, err error) {
	word, name, named := strings.Cut(text, ":")
	field.Kind = match.FieldKind(slices.Index(fieldWords, strings.ToLower(strings.TrimSpace(word))))
	field.Name = strings.TrimSpace(name)
	needsName := field.Kind == match.FieldHeader || field.Kind == match.FieldValue
	switch {
	case field.Kind < 0 || named != needsName || named && field.Name == "" || strings.Contains(name, ",") || strings.Contains(name, " + "):
		err = n.errorf("%.60q is not ip, route, basic_user, header:NAME, value:NAME or everyone; several go in brackets, as in [ip, route]", text)
	case field.Kind == match.FieldHeader:
		field.Name, err = match.HeaderName(field.Name)
		err = n.locate(err)
	}
	return field, err
}

func readHeaderName(n node) (string, error) {
	name, err := n.text()
	if err != nil {
		return "", err
	}
	name, err = match.HeaderName(name)
	return name, n.locate(err)
}

func keyText(key []match.Field) string {
	texts := make([]string, len(key))
	for i, field := range key {
		if texts[i] = fieldWords[field.Kind]; field.Name != "" {
			texts[i] += ":" + field.Name
		}
	}
	return strings.Join(texts, ", ")
}
