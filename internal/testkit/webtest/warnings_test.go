package webtest

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/sluice/sluice/core"
)

func TestMistakesAreLoggedOnce(t *testing.T) {
	type user struct{ id int }
	defer slog.SetDefault(slog.Default())
	client := func(i int) string { return fmt.Sprint("198.51.100.", i%200) }
	direct := func(int) call { return call{} }
	through := func(peer, header, suffix string) func(int) call {
		return func(i int) call { return from(peer, header, client(i)+suffix) }
	}
	each(t, func(t *testing.T, k kit) {
		const google = "35.191.0.0/16"
		realIP, values := k.IPFrom("X-Real-IP", "203.0.113.1"), map[string]any{"user": &user{1}, "id": 7}
		for name, c := range map[string]struct {
			rule  rule
			call  func(i int) call
			calls int
			want  string // "" for silence
		}{
			"a value that is never there": {rule{Key: k.Value("absent")}, direct, 300, "after the middleware"},
			"too few to tell":             {rule{Key: k.Value("absent")}, direct, 20, ""},
			"a part that is never there":  {rule{Key: k.Join(k.IP(), k.Header("A"))}, direct, 300, "limiter=api"},
			"a key that is seldom there": {rule{Key: k.Header("A")}, func(i int) call {
				return with("A", map[int]string{50: "a"}[i])
			}, 300, ""},
			"a struct":                   {rule{Key: k.Value("user")}, direct, 20, "*webtest.user"},
			"a plan that is never there": {rule{Plan: k.Value("absent")}, direct, 300, "default policy"},
			"an Unless that skips all":   {rule{Skip: k.Unless(k.Value("absent"))}, direct, 300, "Unless"},
			"no route":                   {rule{Key: k.Route}, func(int) call { return call{path: "unknown"} }, 300, "route"},
			"a Client with no address":   {rule{Client: k.Value("id")}, direct, 300, "Client has never"},
			"Client and IP() in Key":     {rule{Client: realIP, Key: k.Join(k.IP(), k.Route)}, through("203.0.113.1:1", "X-Real-IP", ""), 20, "in place of IP()"},
			"Client in Key":              {rule{Client: realIP, Key: k.Join(realIP, k.Route)}, through("203.0.113.1:1", "X-Real-IP", ""), 300, ""},
			"a missing header":           {rule{Client: k.IP("10.0.0.1")}, through(proxy, "X-Real-IP", ""), 300, "IPFrom"},
			"an unreadable header":       {rule{Client: k.IP("10.0.0.1")}, through(proxy, xff, "x"), 300, xff},
			"shared address space":       {rule{}, through("100.64.0.1:1", xff, ""), 20, "100.64.0.1"},
			"link-local":                 {rule{}, through("169.254.1.1:1", xff, ""), 20, "169.254.1.1"},
			"another header":             {rule{}, through(proxy, "X-Real-IP", ""), 20, "X-Real-Ip"},
			"the wrong range":            {rule{Client: k.IP("10.1.0.0/16")}, through(proxy, xff, ""), 20, "10.0.0.1"},
			"an unnamed balancer":        {rule{Client: k.IP(google)}, through("35.191.0.1:1", xff, ",203.0.113.7"), 300, "203.0.113.7"},
			"a named balancer":           {rule{Client: k.IP(google, "203.0.113.7")}, through("35.191.0.1:1", xff, ",203.0.113.7"), 300, ""},
			"one busy client":            {rule{Client: k.IP("10.0.0.1")}, func(int) call { return from(proxy, xff, client(1)) }, 300, ""},
		} {
			var log bytes.Buffer
			slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
			c.rule.Limiter = core.MustNew(core.Config{Name: "api", Policy: core.Policy{core.PerHour(999)}, Plans: core.Plans{"pro": {core.Unlimited()}}})
			app := k.app(ok, values, k.New(c.rule))
			for i := range c.calls {
				c.call(i).to(app)
			}
			if strings.Count(log.String(), "\n") != min(len(c.want), 1) || !strings.Contains(log.String(), c.want) {
				t.Errorf("%s: logged %q, want %q", name, &log, c.want)
			}
		}
	})
}
