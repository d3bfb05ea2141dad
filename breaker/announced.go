package breaker

import (
	"cmp"
	"iter"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// This file reads what an upstream's headers say of its limits. What cannot be read is ignored.

const (
	// maxAnnounced bounds the limits that are read from one response, and those kept for one upstream.
	maxAnnounced = 8

	// maxListBytes bounds the length of a RateLimit or RateLimit-Policy header that is read.
	maxListBytes = 4 << 10

	// maxRemaining keeps sums of calls from overflowing.
	maxRemaining = 1e15
)

// An announcement is what one response says of one limit.
type announcement struct {
	name      string
	remaining int64
	reset     time.Duration // until more calls are allowed

	// From RateLimit-Policy, and otherwise 0: the limit allows quota calls in each window.
	quota  int64
	window time.Duration
}

// headerPairs name the headers that give a limit's remaining calls and its reset.
var headerPairs = [...]struct{ remaining, reset string }{
	{"X-Ratelimit-Remaining", "X-Ratelimit-Reset"},
	{"X-Ratelimit-Remaining-Requests", "X-Ratelimit-Reset-Requests"},
	{"Ratelimit-Remaining", "Ratelimit-Reset"},
}

// announcements returns the limits that a response's headers state. RateLimit is the most exact, so
// the other headers are read only in its absence.
func announcements(header http.Header, now time.Time) []announcement {
	if list := readRateLimit(header); len(list) > 0 {
		return list
	}
	var list []announcement
	for _, pair := range headerPairs {
		if remaining, ok := parseNumber(header.Get(pair.remaining)); ok {
			if reset, ok := parseReset(header.Get(pair.reset), header, now); ok {
				list = append(list, announcement{name: pair.remaining, remaining: wholeCalls(remaining), reset: reset})
			}
		}
	}
	return list
}

// readRateLimit reads the two headers of draft-ietf-httpapi-ratelimit-headers:
//
//	RateLimit: "api";r=42;t=1, "ip";r=9;t=1
//	RateLimit-Policy: "api";q=100;w=60, "ip";q=10;w=1
//
// From version 12 on, the draft calls RateLimit's r and t by the names a and w.
func readRateLimit(header http.Header) (list []announcement) {
	for name, params := range listItems(header["Ratelimit"]) {
		remaining, hasRemaining := parseNumber(cmp.Or(param(params, "r"), param(params, "a")))
		reset, hasReset := parseNumber(cmp.Or(param(params, "t"), param(params, "w")))
		if hasRemaining && hasReset && len(list) < maxAnnounced {
			list = append(list, announcement{name: name, remaining: wholeCalls(remaining), reset: duration(reset, time.Second)})
		}
	}
	for name, params := range listItems(header["Ratelimit-Policy"]) {
		quota, _ := parseNumber(param(params, "q"))
		window, _ := parseNumber(param(params, "w"))
		for i := range list {
			if list[i].name == name {
				list[i].quota, list[i].window = wholeCalls(quota), duration(window, time.Second)
			}
		}
	}
	return list
}

// listItems yields the name and the parameters of each item in the lines of an RFC 9651 list.
func listItems(lines []string) iter.Seq2[string, string] {
	return func(yield func(name, params string) bool) {
		rest := strings.Join(lines, ",")
		for rest != "" && len(rest) <= maxListBytes {
			var item string
			item, rest = cutUnquoted(rest, ',')
			if name, params := cutUnquoted(item, ';'); !yield(strings.TrimSpace(name), params) {
				return
			}
		}
	}
}

// param returns the value of one of an item's parameters, or "".
func param(params, key string) string {
	for params != "" {
		var pair string
		pair, params = cutUnquoted(params, ';')
		if k, value, _ := strings.Cut(pair, "="); strings.TrimSpace(k) == key {
			return value
		}
	}
	return ""
}

// cutUnquoted cuts s around the first separator that is not within double quotes.
func cutUnquoted(s string, separator byte) (before, after string) {
	quoted := false
	for i := 0; i < len(s); i++ {
		switch {
		case quoted && s[i] == '\\':
			i++
		case s[i] == '"':
			quoted = !quoted
		case !quoted && s[i] == separator:
			return s[:i], s[i+1:]
		}
	}
	return s, ""
}

// parseReset reads the time until a reset from seconds, a duration such as "6m0s", or a Unix time in
// seconds or milliseconds. Their sizes tell the numbers apart.
func parseReset(value string, header http.Header, now time.Time) (time.Duration, bool) {
	n, ok := parseNumber(value)
	switch {
	case !ok:
		d, err := time.ParseDuration(strings.TrimSpace(value))
		return d, err == nil && d >= 0
	case n <= maxPeriod.Seconds():
		return duration(n, time.Second), true
	case n > 1e11: // as seconds, that would be past the year 5000
		n /= 1000
	}
	return timeUntil(time.Unix(0, 0).Add(duration(n, time.Second)), header, now), true
}

// retryAfter returns the wait that a response asks for, in Retry-After-Ms or else in Retry-After, as
// whole seconds or a date, and whether it has one that can be read. The wait is never negative.
func retryAfter(header http.Header, now time.Time) (time.Duration, bool) {
	if ms, ok := parseNumber(header.Get("Retry-After-Ms")); ok {
		return duration(ms, time.Millisecond), true
	}
	value := strings.TrimSpace(header.Get("Retry-After"))
	if seconds, ok := parseNumber(value); ok && !strings.Contains(value, ".") {
		return duration(seconds, time.Second), true
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	return timeUntil(date, header, now), true
}

// timeUntil returns the time until a moment on the upstream's clock, which need not agree with ours.
func timeUntil(moment time.Time, header http.Header, now time.Time) time.Duration {
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent
	}
	return max(0, moment.Sub(now))
}

// parseNumber reads digits with an optional fraction. A number too large for a float64 is infinite.
func parseNumber(s string) (float64, bool) {
	if s = strings.TrimSpace(s); s == "" || strings.Trim(s, "0123456789.") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(s, 64)
	return n, err == nil || math.IsInf(n, 1)
}

func wholeCalls(n float64) int64 { return int64(min(n, maxRemaining)) }

// duration returns n units, or some 285 years if that is less.
func duration(n float64, unit time.Duration) time.Duration {
	return time.Duration(min(math.Round(n*float64(unit)), 9e18))
}
