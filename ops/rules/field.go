package rules

import (
	"net/http"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/internal/engine"
)

var fieldWords = []string{
	engine.FieldIP: "ip", engine.FieldRoute: "route", engine.FieldBasicUser: "basic_user",
	engine.FieldHeader: "header", engine.FieldValue: "value", engine.FieldEveryone: "everyone",
}

// readField reads what a key or a plan comes from, such as ip or header:X-Api-Key.
func readField(n node) (engine.Field, error) {
	if n.Kind == yaml.MappingNode && len(n.Content) == 2 { // "header: X-Api-Key", typed with a space
		pairs, err := n.pairs()
		if err != nil || len(pairs) != 1 {
			return engine.Field{}, n.errorf("expected a form such as header:X-Api-Key")
		}
		name, err := pairs[0].value.text()
		if err != nil {
			return engine.Field{}, err
		}
		return newField(n, pairs[0].name+":"+name)
	}
	text, err := n.text()
	if err != nil {
		return engine.Field{}, err
	}
	return newField(n, text)
}

func newField(n node, text string) (field engine.Field, err error) {
	word, name, named := strings.Cut(text, ":")
	field.Kind = engine.FieldKind(slices.Index(fieldWords, strings.ToLower(strings.TrimSpace(word))))
	field.Name = strings.TrimSpace(name)
	needsName := field.Kind == engine.FieldHeader || field.Kind == engine.FieldValue
	switch {
	case field.Kind < 0 || named != needsName || named && field.Name == "" || strings.Contains(name, ",") || strings.Contains(name, " + "):
		err = n.errorf("%.60q is not ip, route, basic_user, header:NAME, value:NAME or everyone; several go in brackets, as in [ip, route]", text)
	case field.Kind == engine.FieldHeader:
		field.Name, err = headerName(n, field.Name)
	}
	return field, err
}

func headerName(n node, name string) (string, error) {
	if !httpguts.ValidHeaderFieldName(name) {
		return "", n.errorf("%.60q is not a header name", name)
	}
	return http.CanonicalHeaderKey(name), nil
}

func readHeaderName(n node) (string, error) {
	name, err := n.text()
	if err != nil {
		return "", err
	}
	return headerName(n, name)
}

func keyText(key []engine.Field) string {
	texts := make([]string, len(key))
	for i, field := range key {
		if texts[i] = fieldWords[field.Kind]; field.Name != "" {
			texts[i] += ":" + field.Name
		}
	}
	return strings.Join(texts, ", ")
}
