package rules

import (
	"strings"

	"github.com/sluice/sluice/internal/clientip"
)

const (
	// formatVersion is the version of a file that names none. A field's meaning never changes within
	// a version: releases only add fields, and forms that are errors today.
	formatVersion = "1"
	maxRules      = 10_000
)

// A parsedFile is a file that has been read and checked, but whose rules have no limiters yet.
type parsedFile struct {
	client     *clientip.Resolver
	rules      []*parsedRule
	ipv6Prefix int
}

func parse(data []byte) (*parsedFile, error) {
	root, err := decode(data)
	if err != nil {
		return nil, err
	}
	// A later version's fields must not be reported as mistakes.
	if version, ok := root.lookup("version"); ok && wholeNumber(version.Value) != formatVersion {
		return nil, version.errorf("this release reads version %s, not %.60q", formatVersion, version.Value)
	}
	var file parsedFile
	var proxies clientip.Ranges
	header := clientip.ForwardedFor
	given, err := root.read(fields{
		"version":         into(new(string), node.text),
		"definitions":     later, // a place for anchors, read where their aliases are
		"trusted_proxies": into(&proxies, readProxies),
		"proxy_header":    into(&header, readHeaderName),
		"ipv6_prefix":     into(&file.ipv6Prefix, readIPv6Prefix),
		"rules":           into(&file.rules, readRules),
	})
	if err != nil {
		return nil, err
	}
	if _, ok := given["rules"]; !ok {
		return nil, root.errorf(`the field "rules" is missing; for no limits at all, write "rules: []"`)
	}
	if n, ok := given["proxy_header"]; ok && proxies.Empty() {
		return nil, n.errorf("is believed only from trusted_proxies, and there are none")
	}
	file.client = clientip.NewResolver(header, proxies)
	return &file, nil
}

func readProxies(n node) (clientip.Ranges, error) {
	if len(n.items()) == 0 {
		return clientip.Ranges{}, nil
	}
	return readRanges(n)
}

func readIPv6Prefix(n node) (int, error) {
	if n.Node != nil && strings.HasPrefix(n.Value, "/") {
		return 0, n.errorf("write the length without a slash, such as 56")
	}
	return n.number(clientip.ShortestPrefix, clientip.DefaultPrefix)
}

func readRules(n node) ([]*parsedRule, error) {
	items := n.items()
	switch {
	case n.isNull():
		return nil, n.errorf(`has no value; for no limits at all, write "rules: []"`)
	case len(items) > maxRules:
		return nil, items[maxRules].errorf("there are %d, over the %d allowed", len(items), maxRules)
	}
	var rules []*parsedRule
	byName := map[string]*parsedRule{}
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
