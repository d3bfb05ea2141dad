package rules

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/match"
)

// A parsedRule is a rule that has been read and checked, but has no limiter yet.
type parsedRule struct {
	match.Rule
	source node
	name   string
	shares string // the rule whose limiter it charges, in place of policy and plans
	policy core.Policy
	plans  core.Plans
}

func (r *parsedRule) limiterName() string { return cmp.Or(r.shares, r.name) }

var headerStyles = map[string]sluice.HeaderStyle{
	"draft": sluice.DraftHeaders, "x-ratelimit": sluice.XRateLimitHeaders, "both": sluice.BothHeaders, "none": sluice.NoHeaders,
}

func readRule(n node) (*parsedRule, error) {
	if name, ok := n.lookup("name"); ok && name.Value != "" {
		n.where = fmt.Sprintf("rule %.60q: ", name.Value)
	}
	r := &parsedRule{source: n}
	r.Match, r.Key = []match.Clause{{}}, []match.Field{{Kind: match.FieldIP}}
	var shadow bool
	var plan match.Field
	given, err := n.read(fields{
		"name":              into(&r.name, node.text),
		"match":             intoList(&r.Match, readClause),
		"except":            intoList(&r.Except, readClause),
		"key":               intoList(&r.Key, readField),
		"plan":              into(&plan, readField),
		"limit":             later,
		"plans":             later,
		"shadow":            intoChoice(&shadow, truths),
		"shares":            into(&r.shares, node.text),
		"cost":              into(&r.Cost, func(n node) (int, error) { return n.number(1, math.MaxInt32) }),
		"count":             intoChoice(&r.FailuresOnly, map[string]bool{"all": false, "failures": true}),
		"ratelimit_headers": intoChoice(&r.Headers, headerStyles),
		"response":          into(&r.Response, readResponse),
	})
	if err != nil {
		return nil, err
	}
	if _, ok := given["plan"]; ok {
		r.Plan = &plan
	}
	switch {
	case r.name == "":
		return nil, n.errorf(`the field "name" is missing`)
	case r.shares != "":
		return r, checkSharing(given)
	default:
		return r, r.readPolicies(given, shadow)
	}
}

func checkSharing(given map[string]node) error {
	for _, name := range []string{"limit", "plans", "shadow", "key", "plan"} {
		if n, ok := given[name]; ok {
			return n.errorf(`a rule with "shares" takes this from the rule that it names`)
		}
	}
	return nil
}

func (r *parsedRule) readPolicies(given map[string]node, shadow bool) (err error) {
	limit, ok := given["limit"]
	if !ok {
		return r.source.errorf(`the field "limit" is missing`)
	}
	if r.policy, err = readPolicy(limit, shadow); err != nil {
		return err
	}
	plans, ok := given["plans"]
	if !ok {
		if i := slices.IndexFunc(r.policy, func(l core.Limit) bool { return l.Period() > 0 && l.Capacity() < r.Cost }); i >= 0 {
			return given["cost"].errorf("%q can never admit a cost of %d", r.policy[i], r.Cost)
		}
		return nil
	}
	if r.Plan == nil {
		return plans.errorf(`nothing chooses among them; add a field such as "plan: value:plan"`)
	}
	pairs, err := plans.pairs()
	if err != nil {
		return err
	}
	r.plans = core.Plans{}
	for _, p := range pairs {
		if r.plans[p.name], err = readPolicy(p.value, shadow); err != nil {
			return err
		}
	}
	return nil
}

func readPolicy(n node, shadow bool) (core.Policy, error) {
	texts, err := listOf(n, func(item node) (string, error) {
		if item.Kind == yaml.MappingNode {
			return "", policyAsFields(item)
		}
		return item.text()
	})
	if err != nil {
		return nil, err
	}
	policy, err := core.ParsePolicy(strings.Join(texts, ", "))
	if err == nil && shadow {
		for i, l := range policy {
			policy[i] = l.Shadow()
		}
		policy, err = core.ParsePolicy(policy.String()) // two limits may now have one shape
	}
	if err != nil {
		return nil, n.errorf("%s", strings.TrimPrefix(strings.TrimPrefix(err.Error(), "sluice: "), "limit "))
	}
	return policy, nil
}
