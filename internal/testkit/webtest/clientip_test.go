package webtest

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/httplimit"
	"github.com/sluice/sluice/internal/testkit/property"
	"github.com/sluice/sluice/ops/rules"
)

const (
	xff        = "X-Forwarded-For"
	cloudFront = "CloudFront-Viewer-Address"
	proxy      = "10.0.0.1:443"
)

// keyOf returns what a key function makes of a call.
func keyOf(k kit, key keyFunc, values map[string]any, c call) (got string) {
	c.to(k.app(func(ctx any, _ http.ResponseWriter, _ *http.Request) error {
		got = key(ctx)
		return nil
	}, values))
	return got
}

func TestClientAddress(t *testing.T) {
	huge := strings.Repeat("9", 1<<20)
	cases := []struct {
		name, header string
		call         call
		want         string
	}{
		{"an untrusted peer is not believed", xff, from("203.0.113.9:1", xff, "192.0.2.1"), "203.0.113.9"},
		{"a port is no part of a client", xff, from(proxy, xff, "192.0.2.1:2222"), "192.0.2.1"},
		{"the rightmost untrusted", xff, from(proxy, xff, "198.51.100.1, 192.0.2.1 ,\t10.1.1.1,"), "192.0.2.1"},
		{"two lines", xff, from(proxy, xff, "198.51.100.1, 192.0.2.1", xff, "10.1.1.1"), "192.0.2.1"},
		{"two lines, the client on the last", xff, from(proxy, xff, "198.51.100.1", xff, "192.0.2.1"), "192.0.2.1"},
		{"all trusted", xff, from(proxy, xff, "10.2.2.2, 10.1.1.1"), "10.2.2.2"},
		{"no header", xff, from(proxy), "10.0.0.1"},
		{"nonsense for the client", xff, from(proxy, xff, "192.0.2.1, unknown"), "10.0.0.1"},
		{"another spelling", xff, from(proxy, xff, "192.0.2.01"), "10.0.0.1"},
		{"nonsense before the client", xff, from(proxy, xff, `"`+huge+", 192.0.2.1"), "192.0.2.1"},
		{"a huge hop", xff, from(proxy, xff, huge+"192.0.2.1"), "10.0.0.1"},
		{"endless hops", xff, from(proxy, xff, "192.0.2.1"+strings.Repeat(", 10.1.1.1", 1e5)), "10.0.0.1"},
		{"IPv6 by /64", xff, from("[2001:DB8:0:1:a:b:c:d]:80"), "2001:db8:0:1::/64"},
		{"IPv6 with a zone", xff, from("[fe80::1%eth0]:80"), "fe80::/64"},
		{"IPv6 forwarded bare", xff, from(proxy, xff, "2001:db8::7"), "2001:db8::/64"},
		{"IPv4-mapped", xff, from("[::ffff:10.0.0.1]:80", xff, "::ffff:192.0.2.1"), "192.0.2.1"},
		{"through NAT64", xff, from("[64:ff9b::192.0.2.1]:80"), "192.0.2.1"},
		{"a peer without a port", xff, from("192.0.2.1"), "192.0.2.1"},
		{"a socket as the proxy", xff, from("@", xff, "192.0.2.1"), "192.0.2.1"},
		{"no peer", xff, from("none"), "@"},
		{"nonsense for a peer", xff, from("what:ever", xff, "192.0.2.1"), "@"},
		{"IPv6 and a port, with no brackets", xff, from(proxy, xff, "2001:db8:1:2:a:b:c:d:46532"), "2001:db8:1:2::/64"},
		{"CloudFront", cloudFront, from(proxy, cloudFront, "2001:db8:1:2:a:b:c:d:46532"), "2001:db8:1:2::/64"},
		{"CloudFront, a port that could be address", cloudFront, from(proxy, cloudFront, "2001:db8::a:b:c:d:443"), "2001:db8::/64"},
		{"CloudFront, IPv4", cloudFront, from(proxy, cloudFront, "192.0.2.1:46532"), "192.0.2.1"},
		{"another header", "x-real-ip", from(proxy, "X-Real-IP", "192.0.2.1", xff, "198.51.100.1"), "192.0.2.1"},
		{"Forwarded", "forwarded", from(proxy, "Forwarded", `for=198.51.100.1, proto=https;For="[2001:db8::1]:47", for=10.1.1.1`), "2001:db8::/64"},
		{"Forwarded, obfuscated", "Forwarded", from(proxy, "Forwarded", "for=192.0.2.1, for=_hidden"), "10.0.0.1"},
		{"Forwarded, a host with separators", "Forwarded", from(proxy, "Forwarded", `for=192.0.2.1;host="a\",for=198.51.100.1;b"`), "192.0.2.1"},
		{"Forwarded, two for", "Forwarded", from(proxy, "Forwarded", "for=192.0.2.1;for=198.51.100.1"), "10.0.0.1"},
	}
	each(t, func(t *testing.T, k kit) {
		for _, c := range cases {
			if got := keyOf(k, k.IPFrom(c.header, "10.0.0.0/8", "unix"), nil, c.call); got != c.want {
				t.Errorf("%s: the client is %q, want %q", c.name, got, c.want)
			}
		}
	})
}

func TestPerIP(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.app(ok, nil, k.PerIP(core.PerMinute(2), "10.0.0.1"))
		for _, calls := range [][3]call{
			{with(xff, "198.51.100.1"), with(xff, "198.51.100.2"), with(xff, "198.51.100.3")},
			{from(proxy, xff, "203.0.113.1:1111"), from(proxy, xff, "203.0.113.1:2222"), from("203.0.113.1:3")},
			{from("[2001:db8::1]:1"), from("[2001:db8::2]:1"), from("[2001:db8::ffff:0:0:3]:1")},
			{from("@"), from("none"), from("@", xff, "198.51.100.1")},
			{from(proxy, xff, "a"), from(proxy, xff, "b"), from(proxy)},
		} {
			expect(t, app, calls[0], 200)
			expect(t, app, calls[1], 200)
			expect(t, app, calls[2], 429)
		}
	})
}

func TestOwnClientFunction(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.serve(rule{Limiter: limiter(core.PerHour(1)), Client: k.Header("Client")})
		expect(t, app, with("Client", "2001:db8::1"), 200)
		expect(t, app, with("Client", "2001:db8::2"), 429)
		expect(t, app, with("Client", "nonsense"), 200)
		expect(t, app, with("Client", "other nonsense"), 429)
	})
}

func TestIPv6Prefix(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		apps := []http.Handler{k.serveFile(t, "{ipv6_prefix: 56, rules: {name: api, limit: 1/hour}}")}
		for _, r := range []rule{{}, {Key: k.IP()}, {Key: k.Join(k.Route, k.IP())}, {Key: k.Header("Absent")}, {Client: k.Header("Client")}} {
			r.Limiter, r.IPv6Prefix = limiter(core.PerHour(1)), 56
			apps = append(apps, k.serve(r))
		}
		for _, app := range apps {
			for i, peer := range []string{"[2001:db8:0:100::1]", "[2001:db8:0:1ff::1]", "[2001:db8:0:200::1]", "[2001:db8:0:201::1]", "192.0.2.1", "192.0.2.1"} {
				expect(t, app, from(peer+":1", "Client", peer), []int{200, 429}[i%2])
			}
		}
		app := k.serve(rule{Limiter: limiter(core.PerHour(1)), Key: k.Header("Key"), IPv6Prefix: 56})
		expect(t, app, with("Key", "2001:db8::/56"), 200)
		expect(t, app, from("[2001:db8::1]:1"), 200) // a key never spends an address's limit
	})
}

func TestBadIPv6PrefixInAFile(t *testing.T) {
	for prefix, want := range map[string]string{"128": "from 16 to 64", "/56": "without a slash"} {
		path := filepath.Join(t.TempDir(), "limits.yaml")
		if err := os.WriteFile(path, []byte("rules: []\nipv6_prefix: "+prefix), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := rules.Load(path, rules.Options{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", prefix, err)
		}
	}
}

func TestGoogleLoadBalancer(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		client := k.IP("35.191.0.0/16", "130.211.0.0/22", "203.0.113.7")
		if got := keyOf(k, client, nil, from("35.191.3.4:1", xff, "198.51.100.1,192.0.2.1,203.0.113.7")); got != "192.0.2.1" {
			t.Errorf("the client is %q", got)
		}
	})
}

func TestUnixSocket(t *testing.T) {
	eachLive(t, func(t *testing.T, k kit) {
		path := filepath.Join(t.TempDir(), "s")
		listener, err := net.Listen("unix", path)
		if err != nil {
			t.Fatal(err)
		}
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: k.app(ok, nil, k.PerIP(core.PerHour(1), "unix"))}}
		server.Start()
		defer server.Close()
		client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", path)
		}}}
		for i, forwarded := range []string{"", "", "192.0.2.1", "192.0.2.1"} {
			req, _ := http.NewRequest(http.MethodGet, "http://localhost/", nil)
			req.Header.Set(xff, forwarded)
			resp, err := client.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			if resp.Body.Close(); resp.StatusCode != []int{200, 429}[i%2] {
				t.Errorf("call %d: status %d", i+1, resp.StatusCode)
			}
		}
	})
}

func TestUntrustedProxyIsLoggedOnce(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	each(t, func(t *testing.T, k kit) {
		var log bytes.Buffer
		slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
		app := k.app(ok, nil, k.PerIP(core.PerHour(9)))
		expect(t, app, from(proxy), 200)
		expect(t, app, with(xff, "198.51.100.1"), 200)
		if log.Len() > 0 {
			t.Fatalf("logged without a proxy: %s", &log)
		}
		expect(t, app, from(proxy, xff, "198.51.100.1"), 200, 200, 200)
		if text := log.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "PerIP") || !strings.Contains(text, "10.0.0.1") {
			t.Errorf("want one line that names the fix and the peer, got %q", text)
		}
	})
}

func TestHugeHeadersLeaveNothing(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the frameworks pool their contexts
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	eachLive(t, func(t *testing.T, k kit) {
		app := k.serve(
			rule{Limiter: limiter(core.PerHour(1)), Key: k.Header("Key")},
			rule{Limiter: limiter(core.PerHour(1)), Client: k.IP("10.0.0.1")},
		)
		before := heap()
		for i := range 20 {
			huge := fmt.Sprintf("%s, 192.0.2.%d", strings.Repeat("x", 1<<20), i)
			expect(t, app, from(proxy, "Key", huge, xff, huge), 200, 429)
		}
		if grown := heap() - before; grown > 1<<19 {
			t.Errorf("the heap grew by %d bytes", grown)
		}
		runtime.KeepAlive(app)
	})
}

func TestAnIPv6KeyIsItsNetworkAsNetipPrintsIt(t *testing.T) {
	group := rapid.OneOf(rapid.Just[uint16](0), rapid.Uint16())
	property.Check(t, func(t *rapid.T) {
		g := rapid.SliceOfN(group, 4, 4).Draw(t, "groups")
		ip := netip.MustParseAddr(fmt.Sprintf("%x:%x:%x:%x:1::1", g[0], g[1], g[2], g[3]))
		if got, want := httplimit.IP()(from("["+ip.String()+"]:80").request()), netip.PrefixFrom(ip, 64).Masked().String(); got != want {
			t.Errorf("the key of %v is %q, want %q", ip, got, want)
		}
		bits, l := rapid.IntRange(16, 64).Draw(t, "bits"), limiter(core.PerHour(1))
		from("[" + ip.String() + "]:80").to(httplimit.New(httplimit.Rule{Limiter: l, IPv6Prefix: bits})(http.NotFoundHandler()))
		if want := netip.PrefixFrom(ip, bits).Masked().String(); l.Allow(t.Context(), want) {
			t.Errorf("%v was not charged to %q", ip, want)
		}
	})
}

// FuzzForwarded checks that nothing a client writes ahead of its proxy's entry changes who it is, and
// that any header gives an address's key.
func FuzzForwarded(f *testing.F) {
	for _, seed := range []string{"", "1.2.3.4", `for="[::1]:80";by=x, "`, `a\"`, "[::ffff:1.2.3.4%z]:1,,", "10.0.0.2"} {
		f.Add(seed)
	}
	entries := map[string]string{xff: "192.0.2.1", "Forwarded": `for=192.0.2.1;host="h"`}
	f.Fuzz(func(t *testing.T, text string) {
		for header, entry := range entries {
			client := httplimit.IPFrom(header, "10.0.0.0/8")
			if got := client(from(proxy, header, text+", "+entry).request()); got != "192.0.2.1" {
				t.Errorf("%s: the client is %q", header, got)
			}
			got := client(from(proxy, header, text).request())
			ip, _ := netip.ParseAddr(got)
			network, _ := netip.ParsePrefix(got)
			if (!ip.Is4() || ip.String() != got) && (network.Bits() != 64 || network.Masked().String() != got) {
				t.Errorf("%s: %q is not an address's key", header, got)
			}
		}
	})
}
