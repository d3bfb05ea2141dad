package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/core"
)

// This file words the errors for a file that was written by guesswork, or from memory of another
// limiter's, so that they show the form to use. Nothing here decides whether a file loads.

// guessedFields says what to write for a field that people expect. An entry applies to the mapping that
// has the field named in beside.
var guessedFields = []struct{ beside, names, advice string }{
	{"limit", "burst capacity", `a burst is part of the limit, as in "limit: 10/s burst 20"`},
	{"limit", "queue", `a queue is part of the limit, as in "limit: 10/s queue 5"`},
	{"limit", "rate requests max quota policy per period window interval duration unit", `the number and the period go together, as in "limit: 100/min"`},
	{"limit", "algorithm kind type strategy sliding fixed leaky", `the kind is part of the limit, as in "limit: sliding 5/min"`},
	{"limit", "concurrent concurrency", `write "limit: concurrent 3"`},
	{"limit", "aligned timezone zone", `the zone is part of the limit, as in "limit: fixed 1000/day aligned UTC"`},
	{"limit", "ban bantime lockout block blockduration penalty", `a ban is part of the limit, as in "limit: sliding 5/15m ban 1m to 24h"`},
	{"limit", "warn warnat warning threshold", `a warning is part of the limit, as in "limit: 1000/month warn 80%"`},
	{"limit", "from day monthly billingday", `a month is part of the limit, as in "limit: 1000/month from 17"`},
	{"limit", "routes route paths path url endpoint", `routes go under "match", as in "match: {routes: /login}"`},
	{"limit", "methods method", `methods go under "match", as in "match: {methods: POST}"`},
	{"limit", "headers addresses values", `conditions go under "match" or "except", as in "match: {headers: {X-Tier: free}}"`},
	{"limit", "exclude exempt skip allow allowlist whitelist", `write "except", as in "except: {addresses: 10.0.0.0/8}"`},
	{"limit", "status body message", `the refusal goes under "response", as in "response: {status: 503, body: try later}"`},
	{"limit", "by keyby", `write "key", as in "key: header:X-Api-Key"`},
	{"limit", "dryrun", `write "shadow: true"`},
	{"routes", "path paths url urls prefix endpoint endpoints", `write "routes", as in "routes: [/login, /v1/*]"`},
	{"routes", "ip ips cidr cidrs address", `write "addresses", as in "addresses: 10.0.0.0/8"`},
	{"routes", "host hosts", `write "headers: {Host: api.example.com}"`},
	{"body", "message text", `write "body"`},
	{"body", "code statuscode", `write "status"`},
	{"rules", "name limit limits match key", `rules go in a list, as in "rules: [{name: api, limit: 100/min}]"`},
}

// adviseField returns what to write in place of an unknown field, or "" if there is no good guess.
func adviseField(name string, known fields) string {
	name = lettersOf(name)
	for _, guess := range guessedFields {
		if known[guess.beside] != nil && slices.Contains(strings.Fields(guess.names), name) {
			return guess.advice
		}
	}
	for _, field := range slices.Sorted(maps.Keys(known)) {
		if withinOneSlip(name, lettersOf(field)) {
			return fmt.Sprintf("write %q", field)
		}
	}
	return ""
}

// lettersOf makes trusted_proxies, trusted-proxies and trustedProxies the same.
func lettersOf(name string) string {
	return strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(name))
}

// unknownField returns the error for an entry of a mapping that is none of the known fields.
func unknownField(p pair, known fields) error {
	advice := adviseField(p.name, known)
	if advice == "" && known["limit"] != nil && (p.value.Kind == yaml.MappingNode || p.value.isNull() || isPolicy(p.value.Value)) {
		advice = fmt.Sprintf(`if that is a rule's name, rules are a list, as in "rules: [{name: %.60s, limit: 100/min}]"; the fields of a rule are %s`, quoteless(p.name), listKeys(known))
	}
	return p.key.errorf("unknown field %.60q; %s", p.name, cmp.Or(advice, "the fields here are "+listKeys(known)))
}

func isPolicy(text string) bool {
	_, err := core.ParsePolicy(text)
	return err == nil
}

// policyAsFields returns the error for a policy that is written as a mapping, such as
// {requests: 10, per: 1m}. It shows the mapping's own numbers if it can tell which is which.
func policyAsFields(n node) error {
	first := func(names ...string) string {
		for _, name := range names {
			if value, ok := n.lookup(name); ok {
				return value.Value
			}
		}
		return ""
	}
	text := first("algorithm", "kind", "type") + " " + first("requests", "rate", "limit", "max", "count", "average", "requests_per_unit")
	if period := first("per", "period", "window", "interval", "duration", "unit"); period != "" {
		text += "/" + period
	}
	for _, option := range []string{"burst", "queue", "aligned", "from", "ban", "warn"} {
		if value := first(option); value != "" {
			text += " " + option + " " + value
		}
	}
	if !isPolicy(text) {
		text = "10/s burst 20"
	}
	return n.errorf("a limit is one line of text, not fields; write it like %.100q", strings.TrimSpace(text))
}

// withinOneSlip reports whether two words differ by no more than a letter that is added, left out,
// changed, or swapped with the next.
func withinOneSlip(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}
