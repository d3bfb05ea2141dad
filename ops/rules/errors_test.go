package rules_test

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/ops/rules"
)

// withLimit returns a rule whose line 4 is the field.
func withLimit(field string) string { return one("limit: 1/s\n    " + field) }

func TestErrorsGiveLineAndCause(t *testing.T) {
	var longFile, headers strings.Builder
	for i := range 20 {
		fmt.Fprintf(&longFile, "  - name: r%d\n    limit: 1/s\n", i)
		fmt.Fprintf(&headers, "H%d: a, ", i)
	}
	for _, test := range []struct {
		file  string
		line  int
		cause string
	}{
		{"rules:\n", 1, `rules: []`},
		{"trusted_proxies: []\n", 1, `"rules" is missing`},
		{"- name: api\n", 1, "expected fields"},
		{"rules: []\nrulez: []\n", 2, `unknown field "rulez"`},
		{"rules: []\nrules: []\n", 2, "given twice, first on line 1"},
		{"rules: []\n---\nrules: []\n", 3, "a second document"},
		{"future: true\nversion: 2\n", 2, "this release reads version 1"},
		{"rules: []\ntrusted_proxies:\n  - 10.0.0.0/8\n  - 10.0.0.0/33\n", 4, `"10.0.0.0/33" is not an address`},
		{"rules: []\nproxy_header: X-Real-IP\n", 2, "only from trusted_proxies"},
		{"rules:\n  - limit: 1/s\n", 2, `"name" is missing`},
		{"rules:\n  - limit: 1/s\n    name: café\n", 3, "printable ASCII"},
		{withLimit("match: {headers: {Host: 'a.example:81'}}"), 4, "has a port"},
		{withLimit("cost: 2"), 4, "can never admit a cost of 2"},
		{withLimit("key: value:account + route"), 4, "several go in brackets"},
		{"rules: []\ntrusted_proxies: [127.0.0.1, ::1]\n", 2, "put an IPv6 address in quotes"},
		{one("key: ip"), 2, `rule "api": the field "limit" is missing`},
		{one("limit: 1/s\n  - name: api\n    limit: 2/s"), 4, "duplicate name; the rule on line 2"},
		{one("limit: 100"), 3, "expected a rate"},
		{one("limit: 1,000/day"), 3, "ambiguous"},
		{one("limit: 100/M"), 3, "ambiguous"},
		{one("limit: [1,000/day]"), 3, "expected a rate"},
		{one("limit: 2/s, 1/s shadow\n    shadow: true"), 3, "same kind and period"},
		{"rules:\n  - {name: api, limit: 1/s, fixed 9/day}\n", 2, "put text that has one in quotes"},
		{withLimit("limt: 2/s"), 4, `unknown field "limt"`},
		{withLimit("shadow: maybe"), 4, `"maybe" is not one of`},
		{withLimit("cost: 0"), 4, "whole number from 1"},
		{withLimit("cost: 1.5"), 4, "whole number from 1"},
		{withLimit("key: account"), 4, "value:NAME"},
		{withLimit("key: ip, route"), 4, "several go in brackets"},
		{withLimit("key: value:a, route"), 4, "several go in brackets"},
		{withLimit("key: header:X Key"), 4, "not a header name"},
		{withLimit("plans: {pro: 2/s}"), 4, "nothing chooses"},
		{withLimit("shares: other"), 3, `takes this from the rule`},
		{one("shares: api"), 2, `no rule named "api" has a limit`},
		{withLimit("match:"), 4, "has no value"},
		{withLimit("except: {}"), 4, "no conditions"},
		{withLimit("match: {route: /a}"), 4, `unknown field "route"`},
		{withLimit("match: {routes: []}"), 4, "all or none"},
		{withLimit("match: {routes: v1/items}"), 4, `must start with "/"`},
		{withLimit("match: {routes: GET /v1}"), 4, `a method goes in "methods"`},
		{withLimit("match: {routes: /v1/}"), 4, `"/v1/*" for all below`},
		{withLimit("match: {routes: /v1*}"), 4, "a whole segment"},
		{withLimit("match: {routes: /v1/**}"), 4, "a whole segment"},
		{withLimit("match: {routes: /img/*.png}"), 4, "a whole segment"},
		{withLimit("match: {routes: '/a?b=c'}"), 4, "a query"},
		{withLimit("match: {routes: /a//b}"), 4, "not a path segment"},
		{withLimit("match: {routes: [!/admin ]}"), 4, "is a YAML tag"},
		{withLimit("match:\n      methods: GET, POST"), 5, "[GET, POST]"},
		{withLimit("match: {methods: '*'}"), 4, "leave the field out"},
		{withLimit("match:\n      headers:\n        X-Tier: a, b"), 6, "one value or several"},
		{withLimit("match: {headers: {User-Agent: curl/*}}"), 4, "matched whole"},
		{withLimit("match: {headers: {x-a: b, X-A: c}}"), 4, "given twice"},
		{withLimit("match: {headers: {" + headers.String() + "}}"), 4, "over the 16 allowed"},
		{withLimit("match: {preflight: false}"), 4, "not one of"},
		{withLimit("response: {status: 302}"), 4, "no refusal"},
		{withLimit("response: {status: 200}"), 4, "no refusal"},
		{withLimit("response: {body: {error: slow}}"), 4, "goes in quotes"},
		{withLimit(`response: {body: b, content_type: "a/b\r\nX: y"}`), 4, "not a media type"},
		{withLimit("match: {headers: {X-Debug: *}}"), 4, `put "*" in quotes`},
		{withLimit("match: {routes: [/users/{id}]}"), 4, "has parameters in quotes"},
		{withLimit("except: *nowhere"), 4, "unknown anchor"},
		{withLimit("except: &self [*self]"), 4, "an alias holds itself"},
		{withLimit("match: {routes: '/users/[0-9]+'}"), 4, `write "/users/:id"`},
		{withLimit("match: {routes: '/users/[a-z]'}"), 4, `write "/users/:id"`},
		{withLimit(`match: {routes: '^/users/\d+/posts/?$'}`), 4, `write "/users/:id/posts"`},
		{withLimit("match: {routes: '/users/[^/]+/posts'}"), 4, `write "/users/:id/posts"`},
		{withLimit("match: {routes: '/users/{id:[0-9]+}'}"), 4, `write "/users/:id"`},
		{withLimit(`match: {routes: '/users/:id(\d+)'}`), 4, `write "/users/:id"`},
		{withLimit(`match: {routes: '/users/(?P<id>\d+)'}`), 4, `write "/users/:id"`},
		{withLimit("match: {routes: '/users/:id?'}"), 4, `write ["/users", "/users/:id"]`},
		{withLimit("match: {routes: '/{login,signup}'}"), 4, `write ["/login", "/signup"]`},
		{withLimit("match: {routes: '/v1/(login|signup)/x'}"), 4, `write ["/v1/login/x", "/v1/signup/x"]`},
		{withLimit("match: {routes: '/{login|signup}'}"), 4, `write ["/login", "/signup"]`},
		{withLimit("match: {routes: '/[login,signup]'}"), 4, `write ["/login", "/signup"]`},
		{withLimit("match: {routes: /login$}"), 4, `write "/login"`},
		{withLimit("match: {routes: ^/v1/}"), 4, `write "/v1/*"`},
		{withLimit("match: {routes: ^/v1/.*}"), 4, `write "/v1/*"`},
		{withLimit("match: {routes: '/{$}'}"), 4, `write "/"`},
		{withLimit("match: {routes: '/users/${id}'}"), 4, `write "/users/:id"`},
		{withLimit("match: {routes: /v1/.+}"), 4, `write "/v1/*"`},
		{withLimit("match: {routes: /v1/...}"), 4, `write "/v1/*"`},
		{withLimit("match: {routes: '/v[12]/a'}"), 4, "is a pattern"},
		{withLimit("match: {routes: '/<path:rest>/a'}"), 4, "is a pattern"},
		{withLimit("match: {routes: [/users/[id]]}"), 4, "has parameters in quotes"},
		{withLimit(`match: {routes: "/users/\d+"}`), 4, "in single quotes"},
		{withLimit("match: {methods: PSOT}"), 4, "write POST, or custom:PSOT"},
		{withLimit("match: {methods: [GET, option]}"), 4, "write OPTIONS"},
		{withLimit("match: {methods: DELTE}"), 4, "write DELETE"},
		{withLimit("match: {methods: GET+POST}"), 4, "write [GET, POST]"},
		{withLimit("match: {methods: write}"), 4, "write [POST, PUT, PATCH, DELETE]"},
		{withLimit("match: {methods: '!GET'}"), 4, `under "except"`},
		{withLimit("match: {headers: {X-Tier: '^(a|b)$'}}"), 4, "not as a regular expression"},
		{withLimit("burst: 20"), 4, `"limit: 10/s burst 20"`},
		{withLimit("path: /login"), 4, `"match: {routes: /login}"`},
		{withLimit("match: {paths: /login}"), 4, `write "routes"`},
		{withLimit("Shadow: true"), 4, `write "shadow"`},
		{withLimit("colour: red"), 4, "the fields here are cost, count"},
		{"trustedProxies: []\n", 1, `write "trusted_proxies"`},
		{one("limit: 10\n    per: 1m"), 4, `"limit: 100/min"`},
		{one("limit: {requests: 10, per: 1m}"), 3, `write it like "10/1m"`},
		{one("limit: [{rate: 5/s, burst: 9}]"), 3, `write it like "5/s burst 9"`},
		{one("limit: {many: 10}"), 3, `write it like "10/s burst 20"`},
		{one("limit: 100rps"), 3, `write it as "100/s"`},
		{one("limit: sliding 5/60"), 3, `write it as "sliding 5/min"`},
		{withLimit("key: header: X-Api-Key"), 4, `write "key: header:X-Api-Key"`},
		{withLimit("match: routes: /login"), 4, `write "match: {routes: /login}"`},
		{withLimit("response:\n      body: error: slow down"), 5, "in quotes"},
		{"rules:\n  api:\n    limit: 1/s\n", 2, `"rules: [{name: api, limit: 100/min}]"`},
		{"rules:\n  api: 1/s\n", 2, `"rules: [{name: api, limit: 100/min}]"`},
		{"rules:\n  - api:\n      limit: 1/s\n", 2, `"rules: [{name: api, limit: 100/min}]"`},
		{"{\"rules\": [\n{\"name\": \"a\",\n\"limit\":\n\"1\\/M\"}]}", 4, "ambiguous"},
		{`{"rules": [{"name": "a", "limit": null}]}`, 1, "limit: has no value"},
		{`{"rules": [], "rules": []}`, 1, "given twice"},
		{strings.Repeat("[", 5000) + strings.Repeat("]", 5000), 1, "nested over 32"},
		{"```yaml\nrules: []\n```\n", 1, "remove the lines of ```"},
		{"// limits\n{\n  \"version\": 1,\n  \"rules\": []}", 3, "line 1 looks like a comment"},
		{"rules:\n\t- name: api\n", 2, "not tabs"},
		{"version:\u00a01\nrules: []\n", 2, "line 1 has a no-break space"},
		{"rules: []\n# caf\xe9 au lait\n", 2, "UTF-8"},
		{"rules:\n" + longFile.String() + "   limit: 1/s\n" + longFile.String(), 42, "not valid YAML"},
		{"rules:\n" + longFile.String() + "    key: [ip\n" + longFile.String(), 42, "not valid YAML"},
		{"rules: " + strings.Repeat("[", 100_000), 1, "depth"},
	} {
		_, err := rules.Load(tempFile(t, test.file), rules.Options{})
		if line := fmt.Sprintf("limits.yaml: line %d: ", test.line); err == nil || !strings.Contains(err.Error(), line) || !strings.Contains(err.Error(), test.cause) {
			t.Errorf("%.300s\ngot %v\nwant line %d and %s", test.file, err, test.line, test.cause)
		}
	}
}

func TestNothingToLoadIsAnError(t *testing.T) {
	if _, err := rules.Load(filepath.Join(t.TempDir(), "absent.yaml"), rules.Options{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	refuses(t, t.TempDir(), "not a regular file")
	for _, text := range []string{"", "\n\n", "# nothing yet\n", "\ufeff", "---\n"} {
		refuses(t, tempFile(t, text), "the file is empty")
	}
	if _, err := rules.Load(tempFile(t, "rules: []"), rules.Options{MaxKeys: -1}); err == nil || !strings.Contains(err.Error(), "MaxKeys is -1") {
		t.Errorf("bad options: %v", err)
	}
	if _, err := rules.Load(tempFile(t, "rules: []"), rules.Options{MaxWait: 5}); err == nil || !strings.Contains(err.Error(), "Options.MaxWait is 5ns") {
		t.Errorf("a MaxWait in bare seconds: %v", err)
	}
}

func TestOversizedFilesAreRefused(t *testing.T) {
	full := "rules: []\n#" + strings.Repeat("x", 1<<20-11)
	start(t, full).expect("/", 200)
	refuses(t, tempFile(t, full+"x"), "over the 1 MB allowed")

	var bomb strings.Builder
	bomb.WriteString("definitions:\n  - &a0 /a\n")
	for i := range 12 {
		fmt.Fprintf(&bomb, "  - &a%d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	refuses(t, tempFile(t, bomb.String()+withLimit("match: {routes: *a12}")), "line 8: aliases expand")
	refuses(t, tempFile(t, "rules:\n"+strings.Repeat("  - {}\n", 10_001)), "over the 10000 allowed")
}

func refuses(t *testing.T, path, cause string) {
	t.Helper()
	if _, err := rules.Load(path, rules.Options{}); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want %s", err, cause)
	}
}
