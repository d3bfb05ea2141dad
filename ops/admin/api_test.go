package admin_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/breaker"
)

func TestStatus(t *testing.T) {
	run(t, file, func(t *testing.T, r *rig) {
		r.status("refusals=[]", "transports/0/circuits=[]", "rules_files/0/error=<nil>")
		r.Expect("acme", 200, 200, 429)
		_ = r.Call("https://pay.test/fail", 3)
		time.Sleep(4 * time.Second)
		err := r.Reload("rules: {name: api}")
		if err == nil {
			t.Fatal("a rule with no limit loaded")
		}
		r.status(
			"limiters/0/name=api", "limiters/0/keyed_by=header:X-Key", "limiters/0/policy=2/h", "limiters/0/plans/pro=10/h",
			"limiters/0/admitted=2", "limiters/0/refused=1", "limiters/0/keys=1", "limiters/0/store=memory",
			"shedders/0/name=front", "shedders/0/limit=1",
			"transports/0/circuits/0/state=open", "transports/0/circuits/0/time_left_seconds=6", "transports/0/circuits/0/refusals=1",
			"rules_files/0/failures=1", "rules_files/0/error="+err.Error())
	})
}

func TestLookUpAndResetOneKey(t *testing.T) {
	run(t, file, func(_ *testing.T, r *rig) {
		r.Expect("acme", 200, 200, 429)
		r.Expect("other", 200, 200, 429)
		r.post("lookup", `{"limiter": "api", "key": "acme", "plan": "free"}`,
			"plan=", "limits/0/remaining=0", "limits/0/capacity=2", "limits/0/reset_after_seconds=3600", "limits/0/exceeded=true")
		r.post("lookup", `{"limiter": "api", "key": "acme", "plan": "pro"}`, "plan=pro", "limits/0/remaining=8")
		r.post("lookup", `{"limiter": "api", "key": "acme", "plan": "internal"}`, "limits/0/remaining=<nil>")
		r.post("lookup", `{"limiter": "api", "key": "acme"}`, "recorded=true", "limits/0/used=2", "limits/0/retry_after_seconds=1800")
		r.post("reset", `{"limiter": "api", "key": "ACME"}`, "cleared=false", "recorded=false")
		r.post("reset", `{"limiter": "api", "key": "acme"}`, "limits/0/remaining=2", "cleared=true")
		r.Expect("acme", 200, 200, 429)
		r.Expect("other", 429)
	})
}

func TestAKeyIsNeverTakenForAnAddress(t *testing.T) {
	run(t, file, func(_ *testing.T, r *rig) {
		r.Expect("", 200, 200, 429, 429) // counted by its address, 192.0.2.1
		r.Expect("192.0.2.1", 200, 200, 429)
		r.status("refusals/0/address=192.0.2.1", "refusals/1/key=192.0.2.1")

		r.post("reset", `{"limiter": "api", "key": "192.0.2.1"}`, "key=192.0.2.1")
		r.Expect("", 429)
		r.Expect("192.0.2.1", 200, 200)

		r.post("reset", `{"limiter": "api", "address": "::ffff:192.0.2.1"}`, "address=192.0.2.1")
		r.Expect("", 200)
		r.Expect("192.0.2.1", 429)
		r.post("lookup", `{"limiter": "api", "address": "2001:db8::7"}`, "address=2001:db8::/64")
	})
}

func TestAnAddressIsLookedUpByTheFilesPrefix(t *testing.T) {
	run(t, "{ipv6_prefix: 56, rules: {name: api, limit: 1/hour}}", func(_ *testing.T, r *rig) {
		for _, address := range []string{"2001:db8:0:1ff::7", "2001:db8:0:1ff::/64", "2001:db8:0:100::/56"} {
			r.post("lookup", `{"limiter": "api", "address": "`+address+`"}`, "address=2001:db8:0:100::/56")
		}
	})
}

func TestARuleForEveryoneNeedsNoKey(t *testing.T) {
	run(t, "rules: {name: all, key: everyone, limit: 1/hour}", func(_ *testing.T, r *rig) {
		r.Expect("a", 200, 429)
		r.post("reset", `{"limiter": "all"}`, "limits/0/remaining=1")
		r.Expect("b", 200, 429)
	})
}

func TestForceACircuit(t *testing.T) {
	run(t, file, func(t *testing.T, r *rig) {
		const force = `{"transport": "partners", "circuit": "https://PAY.test:443/", "state": %q}`
		r.post("circuit", fmt.Sprintf(force, "open"), "circuits/0/key=https://pay.test", "circuits/0/state=open", "circuits/0/forced=true")
		time.Sleep(time.Hour)
		if err := r.Call("https://pay.test/", 1); !errors.Is(err, breaker.ErrOpen) {
			t.Errorf("forced open: %v", err)
		}
		r.post("circuit", fmt.Sprintf(force, "closed"), "circuits/0/state=closed")
		if err := r.Call("https://pay.test/fail", 10); err != nil {
			t.Errorf("forced closed: %v", err)
		}
		r.post("circuit", fmt.Sprintf(force, "auto"), "circuits/0/forced=false")
		if err := r.Call("https://pay.test/fail", 3); !errors.Is(err, breaker.ErrOpen) {
			t.Errorf("released: %v", err)
		}
	})
}

func TestBadRequestsSayWhy(t *testing.T) {
	run(t, "rules: {name: ip, limit: 1/s}", func(t *testing.T, r *rig) {
		for _, test := range []struct {
			method, path, body string
			status             int
			cause              string
		}{
			{"GET", "/api/reset?limiter=ip&address=192.0.2.1", "", 405, "use POST"},
			{"PUT", "/api/circuit", "{}", 405, "use POST"},
			{"POST", "/api/status", "{}", 405, "use GET"},
			{"DELETE", "/", "", 405, "use GET"},
			{"POST", "/api/reset", "limiter=ip", 400, "cannot be read"},
			{"POST", "/api/reset", `{"limiter": "ip", "addr": "192.0.2.1"}`, 400, "addr"},
			{"POST", "/api/reset", `{"limiter": "ip"} {}`, 400, "one JSON object"},
			{"POST", "/api/reset", `{"limiter": "nope", "key": "a"}`, 404, "no limiter"},
			{"POST", "/api/reset", `{"limiter": "ip"}`, 400, "either a key or"},
			{"POST", "/api/reset", `{"limiter": "ip", "key": "192.0.2.1"}`, 400, "counts by address"},
			{"POST", "/api/lookup", `{"limiter": "ip", "address": "acme"}`, 400, "not an IP address"},
			{"POST", "/api/lookup", `{"key": "` + strings.Repeat("k", 64<<10) + `"}`, 413, "64 KB"},
			{"POST", "/api/circuit", `{"transport": "nope"}`, 404, "no transport"},
			{"POST", "/api/circuit", `{"transport": "partners", "state": "off"}`, 400, "open, closed or auto"},
			{"POST", "/api/circuit", `{"transport": "partners", "circuit": "pay", "state": "open"}`, 400, "not a circuit's key"},
			{"POST", "/api/resett", `{"limiter": "ip"}`, 400, "names no action"},
			{"POST", "/", "do=reset&limiter=nope&key=a", 404, "no limiter"},
			{"POST", "/", "do=reset&limiter=ip", 400, "a key for each"},
		} {
			if w := r.send(test.method, test.path, test.body); w.Code != test.status || !strings.Contains(w.Body.String(), test.cause) {
				t.Errorf("%s %s %.60s: %d %.200s, want %d and %s", test.method, test.path, test.body, w.Code, w.Body, test.status, test.cause)
			}
		}
	})
}

func TestRefusalsShowWhomAShadowWouldHit(t *testing.T) {
	run(t, "rules: {name: api, key: header:X-Key, limit: 1/day, shadow: true}", func(t *testing.T, r *rig) {
		r.Expect("light", 200, 200)
		r.Expect("heavy", 200, 200, 200)
		r.status("refusals/0/key=heavy", "refusals/0/count=2", "refusals/0/shadow=true", "refusals/1/key=light", "refusals/2=<nil>")

		for i := range 1000 { // each refused once, between the heavy client's requests
			if r.Expect(fmt.Sprint("one-off-", i), 200, 200); i%20 == 0 {
				r.Expect("heavy", 200)
			}
		}
		r.status("refusals/0/key=heavy", "refusals/10=<nil>")

		time.Sleep(time.Hour + time.Second)
		r.status("refusals=[]")

		r.Expect(strings.Repeat("k", 10_000), 200, 200)
		r.status("refusals/0/shortened=true")
		if size := r.send(http.MethodGet, "/api/status", "").Body.Len(); size > 2000 {
			t.Errorf("the status is %d bytes, so the key was kept whole", size)
		}
	})
}
