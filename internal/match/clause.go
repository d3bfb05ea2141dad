package match

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/internal/clientip"
)

// A Clause is a set of conditions, all of which a request must meet. A list is one condition, met by
// any of its items. An empty list is no condition.
type Clause struct {
	Routes    []RoutePattern
	Methods   []string // in upper case
	Addresses clientip.Ranges
	Fields    []FieldTest // each is a condition of its own
	Preflight bool
}

// A FieldTest is met by a request that has the field, with one of the values if any are listed.
type FieldTest struct {
	Field
	Values []string
}

// A Field is a piece of text that a request brings, such as one header.
type Field struct {
	Kind FieldKind
	Name string // of a context value, or the canonical name of a header
}

// A FieldKind says where in a request a Field is found.
type FieldKind int

// The kinds of Field, each named after the middleware's key function that reads it.
const (
	FieldIP FieldKind = iota
	FieldRoute
	FieldBasicUser
	FieldHeader
	FieldValue
	FieldEveryone
)

// HeaderName returns the canonical form of a header's name, or an error if it is not one.
func HeaderName(name string) (string, error) {
	if !httpguts.ValidHeaderFieldName(name) {
		return "", fmt.Errorf("%.60q is not a header name", name)
	}
	return http.CanonicalHeaderKey(name), nil
}

// Hostname returns the canonical form of a host: in lower case, with no port and no final dot.
func Hostname(host string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
}

// Preflight reports whether the request is a CORS preflight.
func Preflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header.Get("Origin") != "" && r.Header.Get("Access-Control-Request-Method") != ""
}
