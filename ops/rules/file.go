package rules

import (
	"github.com/sluice/sluice/internal/engine"
)

const (
	// formatVersion is the version of a file that names none. A field's meaning never changes within
	// a version: releases only add fields, and forms that are errors today.
	formatVersion = "1"
	maxRules      = 10_000
)

// A fileSpec is a valid file.
type fileSpec struct {
	client *engine.Resolver
	rules  []*ruleSpec
}

func parse(data []byte) (*fileSpec, error) {
	root, err := decode(data)
	if err != nil {
		return nil, err
	}
	// A later version's fields must not be reported as mistakes.
	if version, ok := root.lookup("version"); ok && version.Value != formatVersion {
		return nil, version.errorf("this release reads version %s, not %.60q", formatVersion, version.Value)
	}
	var file fileSpec
	var proxies []string
	header := engine.ForwardedFor
	given, err := root.read(fields{
		"version":         into(new(string), node.text),
		"definitions":     later, // a place for anchors, read where their aliases are
		"trusted_proxies": into(&proxies, readProxies),
		"proxy_header":    into(&header, readHeaderName),
		"rules":           into(&file.rules, readRules),
	})
	if err != nil {
		return nil, err
	}
	if _, ok := given["rules"]; !ok {
		return nil, root.errorf(`the field "rules" is missing; for no limits at all, write "rules: []"`)
	}
	if n, ok := given["proxy_header"]; ok && len(proxies) == 0 {
		return nil, n.errorf("is believed only from trusted_proxies, and there are none")
	}
	file.client, err = engine.NewResolver(header, proxies)
	return &file, err
}

func readProxies(n node) ([]string, error) {
	if len(n.items()) == 0 {
		return nil, nil
	}
	return listOf(n, readRange)
}

func readRules(n node) ([]*ruleSpec, error) {
	items := n.items()
	switch {
	case n.isNull():
		return nil, n.errorf(`has no value; for no limits at all, write "rules: []"`)
	case len(items) > maxRules:
		return nil, items[maxRules].errorf("there are %d, over the %d allowed", len(items), maxRules)
	}
	var rules []*ruleSpec
	byName := map[string]*ruleSpec{}
	for _, item := range items {
		rule, err := readRule(item)
		if err != nil {
			return nil, err
		}
		if twin := byName[rule.name]; twin != nil {
			return nil, rule.source.errorf("duplicate name; the rule on line %d has it too", twin.source.Line)
		}
		rules, byName[rule.name] = append(rules, rule), rule
	}
	for _, rule := range rules {
		if rule.shares == "" {
			continue
		}
		owner := byName[rule.shares]
		if owner == nil || owner.shares != "" {
			return nil, rule.source.errorf("shares: no rule named %.60q has a limit", rule.shares)
		}
		rule.Key, rule.Plan = owner.Key, owner.Plan
	}
	return rules, nil
}
