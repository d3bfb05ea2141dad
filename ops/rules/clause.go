package rules

import (
	"net"
	"slices"
	"strings"
	"unicode"

	"github.com/sluice/sluice/internal/clientip"
	"github.com/sluice/sluice/internal/match"
)

const (
	maxFieldTests = 16 // in one clause; each adds a plane to the index, which every request walks
	anyValue      = "*"
)

// readClause reads one set of conditions, of match or except.
func readClause(n node) (match.Clause, error) {
	var c match.Clause
	var headers, values []match.FieldTest
	var users []string
	given, err := n.read(fields{
		"routes":      intoList(&c.Routes, readRoute),
		"methods":     intoList(&c.Methods, readMethod),
		"addresses":   into(&c.Addresses, readRanges),
		"headers":     into(&headers, func(n node) ([]match.FieldTest, error) { return readTests(n, "header") }),
		"values":      into(&values, func(n node) ([]match.FieldTest, error) { return readTests(n, "value") }),
		"basic_users": into(&users, readValues),
		"preflight":   intoChoice(&c.Preflight, map[string]bool{"true": true, "yes": true, "on": true}),
	})
	if err != nil {
		return c, err
	}
	c.Fields = slices.Concat(headers, values)
	switch {
	case len(given) == 0:
		return c, n.errorf("no conditions could mean all requests or none; give one or leave the field out")
	case len(c.Fields) > maxFieldTests:
		return c, n.errorf("%d headers and values, over the %d allowed", len(c.Fields), maxFieldTests)
	}
	if _, ok := given["basic_users"]; ok {
		c.Fields = append(c.Fields, match.FieldTest{Field: match.Field{Kind: match.FieldBasicUser}, Values: users})
	}
	return c, nil
}

func readRoute(n node) (match.RoutePattern, error) {
	text, err := n.text()
	if err != nil {
		return match.RoutePattern{}, err
	}
	if strings.ContainsFunc(text, unicode.IsSpace) || strings.Contains(text, ",/") {
		return match.RoutePattern{}, n.errorf(`%.60q is not one path; several go in brackets, a method goes in "methods", and a space is %%20`, text)
	}
	route, err := match.ParseRoute(text)
	if err != nil {
		return route, n.errorf("%.60q: %.500s", text, err.Error())
	}
	return route, nil
}

func readRanges(n node) (ranges clientip.Ranges, err error) {
	_, err = listOf(n, func(item node) (string, error) {
		text, err := item.text()
		if err != nil {
			return "", err
		}
		if err := ranges.Add(text); err != nil {
			return "", item.errorf("%.200s", err.Error())
		}
		return text, nil
	})
	return ranges, err
}

// readTests reads the names and values of fields of one kind.
func readTests(n node, word string) ([]match.FieldTest, error) {
	pairs, err := n.pairs()
	if err != nil {
		return nil, err
	}
	if len(pairs) == 0 {
		return nil, n.errorf("names none; give one or leave the field out")
	}
	tests, seen := make([]match.FieldTest, len(pairs)), map[match.Field]bool{}
	for i, p := range pairs {
		test := &tests[i]
		if test.Field, err = newField(p.key, word+":"+p.name); err != nil {
			return nil, err
		}
		if seen[test.Field] {
			return nil, p.key.errorf("%.60q is given twice, in different letter case", p.name)
		}
		seen[test.Field] = true
		if test.Values, err = readValues(p.value); err != nil {
			return nil, err
		}
		if test.Field == (match.Field{Kind: match.FieldHeader, Name: "Host"}) {
			for j, host := range test.Values {
				if _, _, err := net.SplitHostPort(host); err == nil {
					return nil, p.value.errorf("%.60q has a port, which a client can choose freely; give the host alone", host)
				}
				test.Values[j] = match.Hostname(host)
			}
		}
	}
	return tests, nil
}

// readValues returns nil for any value.
func readValues(n node) ([]string, error) {
	values, err := listOf(n, func(item node) (string, error) {
		text, err := item.text()
		switch {
		case err != nil:
			return "", err
		case text != anyValue && strings.Contains(text, anyValue):
			return "", item.errorf(`%.60q: a value is matched whole, and "*" alone matches any`, text)
		case strings.HasPrefix(text, "^") && strings.HasSuffix(text, "$"):
			return "", item.errorf("%.60q: a value is matched whole, and not as a regular expression; list each one, as in [a, b]", text)
		case item.Style == 0 && strings.Contains(text, ","):
			return "", item.errorf("%.60q could be one value or several; put it in quotes or in brackets", text)
		}
		return text, nil
	})
	if slices.Contains(values, anyValue) {
		return nil, err
	}
	return values, err
}
