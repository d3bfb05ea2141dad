package core

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
)

const maxPolicyText = 4096

// ParsePolicy reads limits that are separated by commas, such as
// "10/s burst 20, fixed 10000/day, concurrent 3". Each is one of
//
//	[token] RATE [burst N]
//	leaky RATE
//	fixed RATE [aligned ZONE]
//	[fixed] N/month [aligned ZONE] [from DAY]
//	sliding RATE
//	concurrent N
//	unlimited
//	blocked
//
// and may end in "queue N", "ban 1h" or "ban 1m to 24h", "warn 80%" and "shadow". A month is a calendar
// month, by default in UTC. A RATE is like 100/min, 100 per minute, 5/10s or 10_000/day.
// A ZONE is like UTC, Europe/Paris or UTC+05:30. Letter case matters only in a zone.
// The text may be up to 4,096 bytes long. The error for a spelling from elsewhere, such as 100rps or
// 0.5/s, shows the one to use.
func ParsePolicy(text string) (Policy, error) {
	if len(text) > maxPolicyText {
		return nil, fmt.Errorf("sluice: the policy is %d bytes long, over the %d allowed", len(text), maxPolicyText)
	}
	policy, err := parsePolicy(text)
	if err == nil {
		return policy, nil
	}
	text = singleSpaced(text)
	guess := respell(text)
	if guess == text {
		return nil, fmt.Errorf("sluice: %w", err)
	}
	if policy, err = parsePolicy(guess); err != nil {
		return nil, fmt.Errorf("sluice: limit %q: read as %w", text, err)
	}
	return nil, fmt.Errorf("sluice: limit %q: write it as %q", text, policy)
}

func parsePolicy(text string) (Policy, error) {
	if grouped := groupedDigits.FindString(text); grouped != "" {
		return nil, fmt.Errorf("policy %q: %q is ambiguous, since a comma separates limits; write 1000 or 1_000", text, grouped)
	}
	var policy Policy
	for item := range strings.SplitSeq(text, ",") {
		words := strings.Fields(item)
		if len(words) == 0 {
			continue
		}
		l, err := parseLimit(words)
		if err != nil {
			return nil, fmt.Errorf("limit %q: %w", strings.TrimSpace(item), err)
		}
		policy = append(policy, l)
	}
	if err := policy.validate(); err != nil {
		return nil, err
	}
	return policy, nil
}

var (
	groupedDigits = regexp.MustCompile(`\d+,\d{3}\b`)
	wholeNumber   = regexp.MustCompile(`^-?\d+(_\d+)*$`)
	ratePattern   = regexp.MustCompile(`(?i)^(.+?)(?: ?(?:requests?|reqs?|r))?(?: ?/ ?| per )(.+)$`)
	monthPattern  = regexp.MustCompile(`(?i)^(?:1 ?)?(?:month|mo)$`)
	percentage    = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?%$`)
	periodPattern = regexp.MustCompile(`^(\d*) ?(\pL+)$`)
)

func isOption(word string) bool {
	return slices.Contains([]string{"burst", "queue", "aligned", "from", "ban", "warn", "shadow"}, strings.ToLower(word))
}

// parseLimit reads one limit: an optional kind, an amount, and options. The word shadow may also come
// first.
func parseLimit(words []string) (Limit, error) {
	if strings.EqualFold(words[0], "shadow") && len(words) > 1 {
		words = append(words[1:], words[0])
	}
	kind, named := limits.ParseKind(strings.ToLower(words[0]))
	if named {
		words = words[1:]
	}
	end := slices.IndexFunc(words, isOption)
	if end < 0 {
		end = len(words)
	}
	l, err := parseAmount(kind, strings.Join(words[:end], " "))
	if err != nil {
		return Limit{}, err
	}
	return parseOptions(l, words[end:])
}

// parseAmount reads what stands between a limit's kind and its options. The kind is 0 if none was named.
func parseAmount(kind limits.Kind, text string) (Limit, error) {
	switch {
	case kind == 0:
	case !kind.Stateful():
		if text != "" {
			return Limit{}, fmt.Errorf("unexpected %q", text)
		}
		return newLimit(kind, 0, 0), nil
	case kind.HoldsSlots():
		n, err := parseNumber(text)
		return newLimit(kind, n, 0), err
	}
	rate := ratePattern.FindStringSubmatch(text)
	if rate == nil {
		return Limit{}, errors.New(`expected a rate such as "100/min", or "concurrent 3", "unlimited" or "blocked"`)
	}
	n, err := parseNumber(rate[1])
	if err != nil {
		return Limit{}, err
	}
	if monthPattern.MatchString(rate[2]) {
		if kind != 0 && kind != limits.Fixed {
			return Limit{}, fmt.Errorf(`only a fixed window can be a calendar month; write "%d/month", or "%v %[1]d/30d"`, n, kind)
		}
		return Monthly(n, time.UTC), nil
	}
	per, err := parsePeriod(rate[2])
	l := newLimit(cmp.Or(kind, limits.Token), n, per)
	// Somebody who types 500us means it. 60ns and 86.4µs are what Go prints for seconds without a unit.
	l.params.ShortOnPurpose = per < limits.MinDuration && per%time.Microsecond == 0
	return l, err
}

func parseOptions(l Limit, words []string) (Limit, error) {
	seen := map[string]bool{}
	for len(words) > 0 {
		option, length := strings.ToLower(words[0]), 2
		if option == "ban" || option == "warn" { // their values can be several words
			for length < len(words) && !isOption(words[length]) {
				length++
			}
		}
		switch {
		case !isOption(option):
			return Limit{}, fmt.Errorf("unexpected %q; the options are burst, queue, aligned, from, ban, warn and shadow, and a comma starts the next limit", words[0])
		case seen[option]:
			return Limit{}, fmt.Errorf("%s is given twice", option)
		case option == "shadow":
			l, words = l.Shadow(), words[1:]
		case len(words) < 2:
			return Limit{}, fmt.Errorf(`%s needs a value, as in "burst 20", "queue 5", "aligned UTC", "from 17", "ban 1h" or "warn 80%%"`, option)
		default:
			var err error
			if l, err = withOption(l, option, strings.Join(words[1:length], " ")); err != nil {
				return Limit{}, fmt.Errorf("%s: %w", option, err)
			}
			words = words[length:]
		}
		seen[option] = true
	}
	return l, nil
}

func withOption(l Limit, option, value string) (Limit, error) {
	switch option {
	case "aligned":
		loc, err := parseZone(value)
		return l.Aligned(loc), err
	case "ban":
		first, longest, err := parseBan(value)
		return l.Ban(first, longest), err
	case "warn":
		share, err := parseShare(value)
		return l.WarnAt(share), err
	}
	n, err := parseNumber(value)
	switch option {
	case "burst":
		return l.Burst(n), err
	case "from":
		return l.From(n), err
	default:
		return l.Queue(n), err
	}
}

func parseBan(text string) (first, longest time.Duration, err error) {
	firstText, longestText, grows := strings.Cut(strings.ReplaceAll(text, " TO ", " to "), " to ")
	if !grows {
		longestText = firstText
	}
	first, err = parsePeriod(firstText)
	if err == nil {
		longest, err = parsePeriod(longestText)
	}
	if err != nil {
		return 0, 0, fmt.Errorf(`%w; a ban is like "ban 1h" or "ban 1m to 24h"`, err)
	}
	return first, longest, nil
}

func parseShare(text string) (float64, error) {
	var percent float64
	if m := percentage.FindStringSubmatch(text); m != nil {
		percent, _ = strconv.ParseFloat(m[1], 64) // out of range it is infinite
	}
	if percent <= 0 || percent > 100 {
		return 0, fmt.Errorf("%q is not a share such as 80%%, above 0 and up to 100%%", text)
	}
	return percent / 100, nil
}

func parseNumber(text string) (int, error) {
	if !wholeNumber.MatchString(text) {
		return 0, fmt.Errorf("%q is not a whole number such as 20 or 10_000", text)
	}
	n, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
	if err != nil {
		return 0, fmt.Errorf("%s is too large", text)
	}
	return n, nil
}

var periodUnits = []struct {
	size  time.Duration
	names []string
}{
	{time.Millisecond, []string{"ms", "millisecond", "milliseconds"}},
	{time.Second, []string{"s", "sec", "secs", "second", "seconds"}},
	{time.Minute, []string{"m", "min", "mins", "minute", "minutes"}},
	{time.Hour, []string{"h", "hr", "hrs", "hour", "hours"}},
	{24 * time.Hour, []string{"d", "day", "days"}},
	{7 * 24 * time.Hour, []string{"w", "week", "weeks"}},
	{365 * 24 * time.Hour, []string{"y", "year", "years"}},
}

func parsePeriod(text string) (time.Duration, error) {
	if m := periodPattern.FindStringSubmatch(text); m != nil {
		count, name := m[1], strings.ToLower(m[2])
		if m[2] == "M" || strings.HasPrefix(name, "mo") {
			return 0, fmt.Errorf(`the period %q is ambiguous; write "min" for a minute, "month" for one calendar month, or days, as in "30d"`, text)
		}
		for _, unit := range periodUnits {
			if !slices.Contains(unit.names, name) {
				continue
			}
			if count == "" {
				return unit.size, nil
			}
			if n, err := strconv.ParseInt(count, 10, 64); err == nil && n <= math.MaxInt64/int64(unit.size) {
				return time.Duration(n) * unit.size, nil
			}
			return 0, fmt.Errorf("the period %q is too long", text)
		}
	}
	per, err := time.ParseDuration(strings.ToLower(text))
	if err != nil {
		return 0, fmt.Errorf("%q is not a period such as s, min, hour, day or 10s", text)
	}
	return per, nil
}

func parseZone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	if t, err := time.Parse("UTC-07:00", name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset), nil
	}
	loc, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%w; a zone is like UTC, UTC+05:30 or Europe/Paris, and %s", err, limits.ZoneDataAdvice)
	}
	return loc, nil
}
