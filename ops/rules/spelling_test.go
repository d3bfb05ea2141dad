package rules_test

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"unicode/utf16"

	"github.com/sluice/sluice/ops/rules"
)

// behaviour describes a set's rules, and how it answers a few requests.
func behaviour(s *service) string {
	var text strings.Builder
	for _, rule := range s.set.Rules() {
		policy, plans := rule.Limiter.Policies()
		fmt.Fprintln(&text, rule.Limiter.Name(), rule.Key, policy, plans)
	}
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		for _, path := range []string{"/v1/7", "/v1/7/8", "/other"} {
			w := s.do(httptest.NewRequest(method, path, nil))
			fmt.Fprintln(&text, method, path, w.Code, w.Header(), w.Body)
		}
	}
	return text.String()
}

func TestFilesLoadAsPeopleSaveAndTypeThem(t *testing.T) {
	const plain = `rules:
  - name: api
    match:
      routes: ["/v1/:id"]
      methods: [GET]
    key: [header:X-Api-Key]
    limit: 100/min, fixed 10000/day
    shadow: false
`
	swap := func(old, with string) string { return strings.Replace(plain, old, with, 1) }
	notepad, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+plain)))
	synctest.Test(t, func(t *testing.T) {
		want := behaviour(start(t, plain))
		if strings.Count(want, "Ratelimit-Policy") != 1 {
			t.Fatalf("the rule should match one request:\n%s", want)
		}
		for _, text := range []string{
			strings.ReplaceAll(plain, "\n", "\r\n"),
			strings.ReplaceAll(plain, "\n", "  # note\n\n"),
			"\ufeff" + plain,
			"\ufeff# limits\r\n" + plain,
			string(notepad),
			"---\n" + plain + "...\n",
			plain + "---\n",
			strings.TrimSpace(plain),
			"version: 1\n" + plain,
			"version: 1.0\n" + swap("shadow: false", "cost: 1.0"),
			swap("[GET]", "get"),
			swap(`["/v1/:id"]`, "/v1/{id}"),
			swap(":id", "<id>"),
			swap(":id", "<int:id>"),
			swap(":id", ":id<int>"),
			swap(":id", "[id]"),
			swap(":id", "[user-id]"),
			swap("[header:X-Api-Key]", "Header:x-api-key"),
			swap("[header:X-Api-Key]", "{header: X-Api-Key}"),
			swap("[header:X-Api-Key]", `"header: X-Api-Key"`),
			swap("100/min", "100 per minute"),
			swap("100/min", "100 / Minute"),
			swap("10000", "10_000"),
			swap("100/min, fixed 10000/day", "[100/min, fixed 10000/day]"),
			swap("false", "No"),
			swap("- name", "  name"),
			"definitions: [&base {shadow: false, limit: blocked}]\n" + swap("shadow: false", "<<: *base"),
			`{"rules": [{"name": "api", "match": {"routes": "/v1/:id", "methods": "GET"},
				"key": "header:X-Api-Key", "limit": "100/min, fixed 10000/day"}]}`,
			"\ufeff\t" + `{"version": 1, "definitions": "\ud83d\ude00", "rules": [{"name"
				: "api", "match": {"routes": "\/v1\/:id", "methods": "GET"}, "shadow": false,
				"key": "header:X-Api-Key", "limit": ["100\/min", "fixed 10000\u002fday"]}]}`,
		} {
			if got := behaviour(start(t, text)); got != want {
				t.Errorf("%q\ngives\n%swant\n%s", text, got, want)
			}
		}
	})
}

func TestValuesAreReadAsTyped(t *testing.T) {
	s := start(t, one("limit: blocked\n    match: {headers: {X-Version: [007, 1.10, no, 'a, b']}}"))
	for value, want := range map[string]int{"007": 429, "7": 200, "1.10": 429, "1.1": 200, "no": 429, "false": 200, "a, b": 429, "a": 200} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("X-Version", value)
		if got := s.do(r).Code; got != want {
			t.Errorf("%q: status %d, want %d", value, got, want)
		}
	}
}

func TestJSONEscapesAreDecoded(t *testing.T) {
	s := start(t, `{"rules": [{"name": "a", "limit": "blocked", "response": {"body": "\ud83d\ude00 1\/2"}}]}`)
	if got := s.get("/").Body.String(); got != "😀 1/2" {
		t.Errorf("the body is %q", got)
	}
}

func TestRoutesThatLookLikePatterns(t *testing.T) {
	for _, test := range []struct{ route, hit, miss string }{
		{"/files/<path:name>", "/files/a/b", "/other"},
		{"/files/[...name]", "/files/a/b", "/other"},
		{"/files/[[...name]]", "/files", "/other"},
		{"/$metadata", "/$metadata", "/metadata"},
		{"/Products(1)", "/Products(1)", "/Products1"},
		{"/c++", "/c++", "/cc"},
		{"/a,b", "/a,b", "/a"},
		{"/books:search", "/books:search", "/books"},
		{`/books\:search`, "/books:search", "/books"},
		{"/auth0%7C7", "/auth0%7C7", "/auth0"},
		{"/%5Bid%5D", "/[id]", "/7"},
	} {
		s := start(t, one("limit: blocked\n    match: {routes: '"+test.route+"'}"))
		s.expect(test.hit, 429)
		s.expect(test.miss, 200)
	}
}

func TestUncommonMethodsLoad(t *testing.T) {
	for _, written := range []string{"PROPFIND", "PURGE", "QUERY", "M-SEARCH", "TRACK", "LIST", "FROBNICATE", "custom:PSOT"} {
		s := start(t, one("limit: blocked\n    match:\n      methods: "+written))
		if got := s.do(httptest.NewRequest(strings.TrimPrefix(written, "custom:"), "/", nil)).Code; got != 429 {
			t.Errorf("%s: status %d", written, got)
		}
		s.expect("/", 200)
	}
}

func TestVersionOneStillLoads(t *testing.T) {
	s := startAt(t, "testdata/every-field.yaml", rules.Options{})
	const want = `api value:account 10/s burst 20, fixed 10000/day aligned UTC map[internal:unlimited pro:100/s burst 200]
login ip, basic_user sliding 5/min map[]
search header:X-Api-Key 100/min shadow map[]
recommendations-off everyone blocked map[]
`
	if got := behaviour(s); !strings.HasPrefix(got, want) {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

var yamlBlock = regexp.MustCompile("(?ms)^ *```ya?ml[^\n]*\n(.*?)^ *```")

func TestDocumentedFilesLoad(t *testing.T) {
	repo := os.DirFS("../..")
	readme, _ := fs.Glob(repo, "README.md")
	pages, _ := fs.Glob(repo, "docs/*.md")
	loaded := 0
	for _, page := range append(pages, readme...) {
		text, err := fs.ReadFile(repo, page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range yamlBlock.FindAllStringSubmatch(string(text), -1) {
			if strings.HasPrefix(block[1], "groups:") { // Prometheus's alerts
				continue
			}
			if _, err := rules.Load(tempFile(t, block[1]), rules.Options{}); err != nil {
				t.Errorf("%s: %v, in\n%s", page, err, block[1])
			}
			loaded++
		}
	}
	if loaded == 0 {
		t.Error("the docs show no rules file")
	}
}
