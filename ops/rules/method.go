package rules

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"
)

// Any token can be a method, so a misspelt one would load and match nothing. This file refuses what
// looks like a slip for a common method, and lets every other through.

// customMethod starts a method that is meant as written, however it looks.
const customMethod = "CUSTOM:"

var (
	commonMethods = []string{"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "CONNECT", "TRACE"}
	// lookalikeMethods are in real use, and one slip away from a common one.
	lookalikeMethods = []string{"TRACK", "BATCH", "WATCH", "SET"}
	// methodWords are words that people write for methods, with what to write instead.
	methodWords = map[string]string{
		"DEL": "DELETE", "READ": "GET", "SAFE": "[GET, OPTIONS]",
		"WRITE": "[POST, PUT, PATCH, DELETE]", "UNSAFE": "[POST, PUT, PATCH, DELETE]",
	}
)

func readMethod(n node) (string, error) {
	text, err := n.text()
	if err != nil {
		return "", err
	}
	method, custom := strings.CutPrefix(strings.ToUpper(text), customMethod)
	switch {
	case method == anyValue || method == "ANY" || method == "ALL":
		return "", n.errorf("%q is no method; to match them all, leave the field out", text)
	case !httpguts.ValidHeaderFieldName(method) || strings.Contains(method, "|"): // a method is a token too
		return "", n.errorf("%.60q is not one method; several go in brackets, as in [GET, POST]", text)
	case custom || slices.Contains(commonMethods, method) || slices.Contains(lookalikeMethods, method):
		return method, nil
	case strings.HasPrefix(method, "!"):
		return "", n.errorf(`%.60q is no method; to leave one out, put it under "except"`, text)
	}
	if meant := respellMethod(method); meant != "" {
		return "", n.errorf("%.60q is not a standard method; write %s, or custom:%.60s if your service has it", text, meant, method)
	}
	return method, nil
}

// respellMethod returns the common methods that an unknown one was probably meant as, or "".
func respellMethod(method string) string {
	if meant, ok := methodWords[method]; ok {
		return meant
	}
	parts := strings.FieldsFunc(method, func(r rune) bool { return !unicode.IsLetter(r) }) // as in GET+POST
	if len(parts) > 1 && !slices.ContainsFunc(parts, func(part string) bool { return !slices.Contains(commonMethods, part) }) {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	for _, common := range commonMethods {
		if withinOneSlip(method, common) {
			return common
		}
	}
	return ""
}
