package webtest

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

func TestKeyByHeader(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		l := limiter(core.PerHour(1))
		app := k.serve(rule{Limiter: l, Key: k.Header("x-api-key")})
		expect(t, app, with("X-API-Key", "a"), 200, 429)
		expect(t, app, with("X-API-Key", "a", "X-API-Key", "new"), 429)
		expect(t, app, with("X-API-Key", "b"), 200)

		// Without the header, the address.
		expect(t, app, from("203.0.113.1:1"), 200, 429)
		expect(t, app, from("203.0.113.2:1"), 200)

		// Both are keys that a program can name.
		for _, key := range []string{"a", "203.0.113.1"} {
			if err := l.Reset(t.Context(), core.Request{Key: key}); err != nil {
				t.Fatal(err)
			}
		}
		expect(t, app, with("X-API-Key", "a"), 200)
		expect(t, app, from("203.0.113.1:1"), 200)
	})
}

func TestKeyNeverSpendsAnAddress(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		l := limiter(core.PerHour(2))
		byHeader, byAddress := k.serve(rule{Limiter: l, Key: k.Header("Key")}), k.serve(rule{Limiter: l, Key: k.IP()})
		for key, peer := range map[string]string{"203.0.113.1": "203.0.113.1:1", "2001:db8::/64": "[2001:db8::1]:1", "@": "@"} {
			expect(t, byHeader, with("Key", key), 200, 200, 429)
			expect(t, byHeader, with("Key", `\`+key), 200, 200, 429)
			expect(t, byHeader, from(peer), 200)
			expect(t, byAddress, from(peer), 200, 429)
		}
	})
}

func TestKeyByRoute(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		l := limiter(core.PerHour(2))
		app := k.serve(rule{Limiter: l, Key: k.Route})
		for i, want := range []int{200, 200, 429} {
			expect(t, app, call{path: fmt.Sprint("u/", i), peer: fmt.Sprintf("203.0.113.%d:1", i)}, want)
		}
		expect(t, app, call{path: "v1/items"}, 200)
		for i := range 1000 {
			call{path: fmt.Sprint("unknown/", i)}.to(app)
		}
		if keys := l.Stats().Keys; keys != 3 {
			t.Errorf("%d keys, want the two routes and one for the rest", keys)
		}
	})
}

func TestKeyByValue(t *testing.T) {
	type id int32
	name := "ann"
	pointer, boxed, loop := &name, any(7), new(any)
	*loop = loop
	each(t, func(t *testing.T, k kit) {
		for _, c := range []struct {
			value any
			want  string
		}{
			{"ann", "ann"}, {&name, "ann"}, {[]byte("ann"), "ann"}, {id(-7), "-7"}, {uint64(1 << 63), "9223372036854775808"},
			{&pointer, "ann"}, {&boxed, "7"}, {[2]byte{1, 255}, "01ff"}, {&[2]byte{1, 255}, "01ff"}, {new(&url.URL{Path: "a"}), "a"}, {loop, ""},
			{1234567890.0, "1234567890"}, {netip.IPv6Loopback(), "::1"}, {nil, ""}, {(*url.URL)(nil), ""}, {&struct{ n int }{1}, ""},
		} {
			if got := keyOf(k, k.Value("user"), map[string]any{"user": c.value}, call{}); got != c.want {
				t.Errorf("%#v gives %q, want %q", c.value, got, c.want)
			}
		}
	})
}

func TestOtherKeys(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		if got := keyOf(k, k.BasicUser, nil, with("Authorization", "Basic YW5uOnB3")); got != "ann" {
			t.Errorf("BasicUser is %q", got)
		}
		if got := keyOf(k, k.Header("host"), nil, call{}); got != "example.com" {
			t.Errorf("the host is %q", got)
		}

		app := k.serve(rule{Limiter: limiter(core.PerHour(1)), Key: k.Header("Host")})
		respelled := call{}.request()
		respelled.Host = "Example.COM.:81"
		if expect(t, app, call{}, 200); record(app, respelled).Code != 429 {
			t.Error("another spelling of the host has a limit of its own")
		}

		app = k.serve(rule{Limiter: limiter(core.PerHour(1)), Key: k.Const("")})
		expect(t, app, from("203.0.113.1:1"), 200)
		expect(t, app, from("203.0.113.2:1"), 429)

		app = k.serve(rule{Limiter: limiter(core.PerHour(1)), Key: k.Join(k.Header("A"), k.Header("B"))})
		for _, parts := range [][2]string{{"a|b", "c"}, {"a", "b|c"}, {`a\`, "b|c"}, {`a|b\`, "c"}, {"ab", "c"}, {"a", "bc"}} {
			expect(t, app, with("A", parts[0], "B", parts[1]), 200, 429)
		}
		expect(t, app, with("A", "one"), 200)
		expect(t, app, with("B", "another"), 429) // both fell back on the address
	})
}

func TestPlanAndCost(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		l := core.MustNew(core.Config{Policy: core.Policy{core.PerHour(1)}, Plans: core.Plans{"pro": {core.PerHour(10)}}})
		cost := 4
		app := k.app(ok, map[string]any{"plan": "pro"}, k.New(rule{Limiter: l, Plan: k.Value("plan"), Cost: func(any) int { return cost }}))
		expect(t, app, call{}, 200, 200, 429)
		cost = -1
		expect(t, app, call{}, 400)
	})
}

func TestMethods(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.serve(rule{Limiter: limiter(core.PerMinute(1)), Methods: []string{"post"}})
		for range 10 {
			expect(t, app, call{}, 200)
		}
		expect(t, app, call{method: http.MethodPost}, 200, 429)

		app = k.serve(rule{Limiter: limiter(core.PerMinute(1)), Methods: []string{"Get"}})
		expect(t, app, call{method: http.MethodHead}, 200, 429)
	})
}

func TestSkip(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		office := k.InRanges([]string{"10.0.0.0/8", "2001:db8::1", "::ffff:198.51.100.0/120"}, "10.0.0.1")
		preflight := call{method: http.MethodOptions, header: []string{"Origin", "o", "Access-Control-Request-Method", "PUT"}}
		for _, c := range []struct {
			skip            skipFunc
			exempt, limited []call
		}{
			{k.When(k.Header("A")), []call{with("A", "x")}, []call{{}}},
			{k.Unless(k.Header("A"), "x", "y"), []call{{}, with("A", "z")}, []call{with("A", "y")}},
			{k.Preflight, []call{preflight}, []call{{method: http.MethodOptions}, with(preflight.header...)}},
			{
				office,
				[]call{from(proxy), from("10.9.9.9:1"), from("[2001:db8::1]:1"), from(proxy, xff, "198.51.100.7")},
				[]call{
					from("[2001:db8::2]:1"), with(xff, "10.9.9.9"), from(proxy, xff, "192.0.2.1"), from(proxy, xff, "?"),
					from("10.9.9.9:1", xff, "192.0.2.1"), from(proxy, "X-Real-IP", "192.0.2.1"),
				},
			},
		} {
			app := k.serve(rule{Limiter: limiter(core.Blocked()), Skip: c.skip})
			for _, exempt := range c.exempt {
				expect(t, app, exempt, 200)
			}
			for _, limited := range c.limited {
				expect(t, app, limited, 429)
			}
		}
	})
}

func TestBadSetUpPanics(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		good := limiter(core.PerHour(1))
		for want, setUp := range map[string]func(){
			"the number is -1":     func() { k.PerIP(core.PerSecond(-1)) },
			`"10.0.0.0/33"`:        func() { k.PerIP(core.PerSecond(1), "10.0.0.0/33") },
			`"lb.example"`:         func() { k.InRanges([]string{"lb.example"}) },
			"at least one Rule":    func() { k.New() },
			"rule 2: Rule.Limiter": func() { k.New(rule{Limiter: good}, rule{}) },
			`"GET, POST"`:          func() { k.New(rule{Limiter: good, Methods: []string{"GET, POST"}}) },
			"Rule.Headers is 9":    func() { k.New(rule{Limiter: good, Headers: sluice.HeaderStyle(9)}) },
			`"API Key"`:            func() { k.Header("API Key") },
			"IPv6Prefix is 128":    func() { k.New(rule{Limiter: good, IPv6Prefix: 128}) },
			"Join":                 func() { k.Join(k.Route, nil) },
		} {
			func() {
				defer func() {
					if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
						t.Errorf("the panic is %q, want it to name %s", got, want)
					}
				}()
				setUp()
			}()
		}
	})
}
