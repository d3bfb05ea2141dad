package admin

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// This file writes numbers, times and lists for people.

// A tone is how much something matters, and the CSS class that colours it.
type tone string

const (
	bad    tone = "bad"
	warn   tone = "warn"
	shadow tone = "shadow"
	good   tone = "good"
	quiet  tone = "quiet"
)

// groupDigits writes a whole number as 1,234,567.
func groupDigits(n any) string {
	text := fmt.Sprint(n)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func perSecond(rate float64) string { return roundRate(rate) + "/s" }

// roundRate writes 0.4 or 1,200. Only a rate of zero is written as 0.
func roundRate(rate float64) string {
	if rate > 0 && rate < 10 {
		return strconv.FormatFloat(max(math.Round(rate*10), 1)/10, 'f', -1, 64)
	}
	return groupDigits(int64(math.Round(rate)))
}

// span writes a duration in its two largest units, as in 11s, 4m 10s or 12d 3h. It rounds up, so that a wait
// is over when it says.
func span(d time.Duration) string {
	large, small, names := time.Minute, time.Second, "ms"
	switch {
	case d >= 24*time.Hour:
		large, small, names = 24*time.Hour, time.Hour, "dh"
	case d >= time.Hour:
		large, small, names = time.Hour, time.Minute, "hm"
	}
	switch d = (d + small - 1).Truncate(small); {
	case d < large:
		return fmt.Sprintf("%d%c", d/small, names[1])
	case d%large == 0:
		return fmt.Sprintf("%d%c", d/large, names[0])
	default:
		return fmt.Sprintf("%d%c %d%c", d/large, names[0], d%large/small, names[1])
	}
}

func ago(t time.Time) string {
	d := time.Since(t).Truncate(time.Second)
	if d >= time.Minute {
		d = d.Truncate(time.Minute)
	}
	return span(max(d, time.Second)) + " ago"
}

// clock writes a time in UTC, with its date unless that is today's.
func clock(t time.Time) string {
	if t = t.UTC(); t.Format(time.DateOnly) == time.Now().UTC().Format(time.DateOnly) {
		return t.Format("15:04:05 UTC")
	}
	return t.Format("2 Jan 2006 15:04:05 UTC")
}

// plural writes "1 circuit" or "2 circuits".
func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return groupDigits(n) + " " + noun
}

func times(n uint64) string {
	if n == 1 {
		return "once"
	}
	return groupDigits(n) + " times"
}

// inWords writes "a, b and c", and only counts the items after the first few.
func inWords(items []string) string {
	const most = 5
	if len(items) > most+1 {
		items = append(items[:most:most], fmt.Sprintf("%d more", len(items)-most))
	}
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}
