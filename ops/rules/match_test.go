package rules_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A clause is written to the file as JSON, and is matched here in the plainest way.
type clause struct {
	Routes    []string            `json:"routes,omitempty"`
	Methods   []string            `json:"methods,omitempty"`
	Addresses []string            `json:"addresses,omitempty"`
	Headers   map[string][]string `json:"headers,omitempty"`
	Values    map[string][]string `json:"values,omitempty"`
}

type modelRule struct {
	Name   string   `json:"name"`
	Limit  string   `json:"limit"`
	Match  []clause `json:"match,omitempty"`
	Except []clause `json:"except,omitempty"`
}

func anyOrNone(items []string, f func(string) bool) bool {
	return len(items) == 0 || slices.ContainsFunc(items, f)
}

func (c clause) meets(r *http.Request) bool {
	has := func(tests map[string][]string, get func(string) string) bool {
		for name, values := range tests {
			if got := get(name); got == "" || !slices.Contains(values, got) && !slices.Contains(values, "*") {
				return false
			}
		}
		return true
	}
	return has(c.Headers, r.Header.Get) &&
		has(c.Values, func(name string) string { return r.Context().Value(name).(string) }) &&
		anyOrNone(c.Methods, func(m string) bool { return m == r.Method || m == "GET" && r.Method == "HEAD" }) &&
		anyOrNone(c.Routes, func(route string) bool { return covers(segments(route), segments(r.URL.Path)) }) &&
		anyOrNone(c.Addresses, func(prefix string) bool {
			return netip.MustParsePrefix(prefix).Contains(netip.MustParseAddrPort(r.RemoteAddr).Addr())
		})
}

func segments(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

func covers(pattern, path []string) bool {
	switch {
	case slices.Equal(pattern, []string{"*"}):
		return true
	case len(pattern) == 0 || len(path) == 0:
		return len(pattern) == len(path)
	default:
		return slices.Contains([]string{path[0], ":p", "*"}, pattern[0]) && covers(pattern[1:], path[1:])
	}
}

func oneOf(choices ...string) *rapid.Generator[string] { return rapid.SampledFrom(choices) }

func pathOf(segments ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(oneOf(segments...), 0, 3), func(s []string) string { return "/" + strings.Join(s, "/") })
}

var (
	addresses = rapid.Custom(func(t *rapid.T) netip.Addr {
		return netip.MustParseAddr(fmt.Sprintf(oneOf("203.0.113.%d", "2001:db8::%x").Draw(t, "family"), rapid.IntRange(0, 15).Draw(t, "host")))
	})
	prefixes = rapid.Custom(func(t *rapid.T) string {
		ip := addresses.Draw(t, "ip")
		return netip.PrefixFrom(ip, ip.BitLen()-rapid.SampledFrom([]int{0, 1, 2, 3, 32}).Draw(t, "host bits")).String()
	})
	fieldNames = []string{"A", "B", "C"}
	fieldTests = rapid.MapOfN(oneOf(fieldNames...), rapid.SliceOfN(oneOf("x", "y", "*"), 1, 2), 0, 2)
	clauses    = rapid.Custom(func(t *rapid.T) clause {
		return clause{
			rapid.SliceOfN(pathOf("a", "b", ":p", "*"), 0, 2).Draw(t, "routes"),
			rapid.SliceOfN(oneOf("GET", "HEAD", "POST"), 0, 2).Draw(t, "methods"),
			rapid.SliceOfN(prefixes, 0, 2).Draw(t, "addresses"),
			fieldTests.Draw(t, "headers"), fieldTests.Draw(t, "values"),
		}
	}).Filter(func(c clause) bool {
		return len(c.Routes)+len(c.Methods)+len(c.Addresses)+len(c.Headers)+len(c.Values) > 0
	})
	requests = rapid.Custom(func(t *rapid.T) *http.Request {
		r := httptest.NewRequest(oneOf("GET", "HEAD", "POST").Draw(t, "method"), pathOf("a", "b", "c").Draw(t, "path"), nil)
		r.RemoteAddr = netip.AddrPortFrom(addresses.Draw(t, "peer"), 1234).String()
		for _, name := range fieldNames {
			if value := oneOf("", "x", "y").Draw(t, "header"); value != "" {
				r.Header.Set(name, value)
			}
			//nolint:revive,staticcheck // From reads a plain string key
			r = r.WithContext(context.WithValue(r.Context(), name, oneOf("", "x", "y").Draw(t, "value")))
		}
		return r
	})
	quotedName = regexp.MustCompile(`"r\d+"`)
)

func TestTheIndexAgreesWithTryingEveryRule(t *testing.T) {
	s := start(t, open)
	for seed := range 40 {
		model := make([]modelRule, []int{1, 5, 64, 130}[seed%4])
		for i := range model {
			some := rapid.SliceOfN(clauses, 0, 2)
			model[i] = modelRule{fmt.Sprint("r", i), "1000/s", some.Example(seed<<16 | i), some.Example(-(seed<<16 | i) - 1)}
		}
		file, err := json.Marshal(map[string]any{"rules": model})
		check(t, err)
		s.reload(string(file))

		for i := range 40 {
			r := requests.Example(seed<<16 | i)
			meets := func(c clause) bool { return c.meets(r) }
			var want []string
			for _, rule := range model {
				if (len(rule.Match) == 0 || slices.ContainsFunc(rule.Match, meets)) && !slices.ContainsFunc(rule.Except, meets) {
					want = append(want, `"`+rule.Name+`"`)
				}
			}
			if got := quotedName.FindAllString(s.do(r).Header().Get("RateLimit-Policy"), -1); !slices.Equal(got, want) {
				t.Fatalf("seed %d, request %d, %s %s from %s with %v:\napplied %v\nwant %v\n%s", seed, i, r.Method, r.URL, r.RemoteAddr, r.Header, got, want, file)
			}
		}
	}
}
