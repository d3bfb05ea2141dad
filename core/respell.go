package core

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// This file guesses what a policy that does not parse was meant to say, from the ways in which other
// limiters and plain English write one. The guess only ever goes into an error message, so the
// grammar stays small and no limit is enforced on a guess.

// A respelling rewrites every match of a pattern. Its function is given the match's groups.
type respelling struct {
	pattern *regexp.Regexp
	rewrite func(groups []string) string
}

func (r respelling) apply(text string) string {
	var out strings.Builder
	between := r.pattern.Split(text, -1)
	for i, groups := range r.pattern.FindAllStringSubmatch(text, -1) {
		out.WriteString(between[i] + r.rewrite(groups))
	}
	return out.String() + between[len(between)-1]
}

func rewrites(pattern string, rewrite func(groups []string) string) respelling {
	return respelling{regexp.MustCompile("(?i)" + pattern), rewrite}
}

// replaces is a respelling to a template, in which $1 and $2 stand for the pattern's groups.
func replaces(pattern, template string) respelling {
	return rewrites(pattern, func(groups []string) string {
		groups = append(groups, "", "")
		return strings.NewReplacer("$1", groups[1], "$2", groups[2]).Replace(template)
	})
}

var unitLetters = map[string]string{"s": "s", "m": "min", "h": "h", "d": "day"}

func withUnitLetter(groups []string) string {
	return groups[1] + "/" + unitLetters[strings.ToLower(groups[2])]
}

// respellings are applied in order, to a text whose words are one space apart. They are not compiled
// until a policy has failed to parse.
var respellings = sync.OnceValue(func() []respelling {
	return []respelling{
		replaces(`["'“”‘’()]|\bnodelay\b|\b(?:rate|limit) ?[=:] ?`, ""),
		replaces(` ?[;|&] ?| (?:and|\+) `, ", "),                                                              // 100/day;10/hour
		replaces(`\b(burst|queue|aligned|from|ban|warn|concurrent|token|leaky|fixed|sliding) ?[=:] ?`, "$1 "), // burst=20
		replaces(`(?:,| with) ?(burst|queue|aligned|from|ban|warn)\b`, " $1"),                                 // 10/s, burst 20
		replaces(`\b(token|leaky|fixed|sliding)[ _-]?(?:bucket|window)\b`, "$1"),
		replaces(`\b(ban|warn)(?:ned|ing)? (?:for|at) `, "$1 "),      // warn at 80%
		replaces(`\b(ban \w+) ?(?:-|\.\.+|up to) ?(\d)`, "$1 to $2"), // ban 1m-24h
		replaces(`\bfrom (?:the |day )?(\d+)(?:st|nd|rd|th)?\b`, "from $1"),
		replaces(`(\d)[ /]monthly\b`, "$1/month"),
		replaces(`\b(?:semaphore|concurrency)\b`, "concurrent"),
		replaces(`(\d) ?(?:requests?|reqs?|calls?|hits?|times|attempts?)\b`, "$1"),
		rewrites(`\b(\d+(?:\.\d+)?)(k|e\d{1,2})\b`, scaledNumber),                              // 10k, 1e6
		rewrites(`(\d)-([smhd])\b`, withUnitLetter),                                            // 1000-H
		rewrites(`(\d) ?[rqt]p([smhd])\b`, withUnitLetter),                                     // 100rps
		replaces(`(\d) (?:in|every|each|an?) `, "$1/"),                                         // 100 a minute
		replaces(`((?:/ ?| per )\d+)($|,| burst| queue| aligned| ban| warn| shadow)`, "$1s$2"), // 5/60
		rewrites(`\b(\d+\.\d{1,2}|0\.\d{1,6}) ?(?:/|per) ?(\d*)(\pL+)\b`, wholeRate),           // 0.5/s
		replaces(`(/\w+|(?:burst|queue) \d+) ((?:\pL+ )?\d+/)`, "$1, $2"),                      // 10/s 100/min
		rewrites(`(^|, ?)(\d[^,]*?) (token|leaky|fixed|sliding|concurrent)\b`, func(groups []string) string { // 5/min sliding
			return groups[1] + groups[3] + " " + groups[2]
		}),
		rewrites(`\b(?:UTC|GMT)([+-])(\d\d?)(?::?(\d\d))?\b`, func(groups []string) string { // UTC+2
			return fmt.Sprintf("UTC%s%02s:%02s", groups[1], groups[2], groups[3])
		}),
	}
})

// scaledNumber writes out a number that ends in k or an exponent.
func scaledNumber(groups []string) string {
	n, _ := strconv.ParseFloat(groups[1]+strings.Replace(strings.ToLower(groups[2]), "k", "e3", 1), 64)
	return strconv.FormatFloat(n, 'f', -1, 64)
}

// wholeRate lengthens the period of a rate until its number is whole. Its pattern leaves out 1.000,
// which is a thousand in much of the world.
func wholeRate(groups []string) string {
	rate, _ := new(big.Rat).SetString(groups[1])
	periods, given := new(big.Int).SetString(groups[2], 10)
	if !given {
		periods = big.NewInt(1)
	}
	return fmt.Sprintf("%v/%v%s", rate.Num(), periods.Mul(periods, rate.Denom()), groups[3])
}

// respell returns what a single-spaced text that does not parse was probably meant as.
func respell(text string) string {
	for _, r := range respellings() {
		text = singleSpaced(r.apply(text))
	}
	return text
}

func singleSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }
