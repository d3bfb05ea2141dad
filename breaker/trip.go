package breaker

import (
	"time"

	"github.com/sony/gobreaker/v2"
)

const (
	// windowTicks is how many steps the ratio's window rolls in.
	windowTicks = 10

	// incidentSpan is how far apart the calls of one lost connection may notice the loss.
	incidentSpan = 500 * time.Millisecond
)

// tripRules read gobreaker's counts, and say when a closed circuit opens.
//
// gobreaker is given no Interval, because that would make a streak fade and drop the results of slow
// calls. So its totals only grow, and the ratio's window is their growth since a bookmark. The rest
// corrects for two things that gobreaker cannot be told: that a success is taken back, and that
// several failures were one incident.
type tripRules struct {
	bookmarks [windowTicks]bookmark
	tick      int64 // that of the result being reported, from 1

	streakOffset int // added to gobreaker's ConsecutiveFailures
	incident     incident
	mustOpen     bool // open on the failure being reported, whatever the counts
}

// A bookmark holds gobreaker's totals at the start of one tick, and that tick's corrections.
type bookmark struct {
	tick                int64
	successes, failures uint32
	voided              int32 // successes that gobreaker counted and the ratio must not
	repeats             int32 // failures beyond the first in the tick's largest incident
}

// An incident is the loss of calls that were under way together, as when one HTTP/2 connection drops
// or a server restarts. However many calls it takes, it is one piece of evidence.
type incident struct {
	began time.Duration
	calls int32
}

// turnTo makes now the time of the results that follow, and returns its tick's bookmark.
func (r *tripRules) turnTo(now time.Duration, c *circuit) *bookmark {
	r.tick = max(r.tick, int64(now/(c.cfg.Window/windowTicks))+1)
	mark := &r.bookmarks[r.tick%windowTicks]
	if mark.tick != r.tick {
		counts := c.machine.Counts()
		*mark = bookmark{tick: r.tick, successes: counts.TotalSuccesses, failures: counts.TotalFailures}
	}
	return mark
}

// void leaves a success of the given tick out of the ratio.
func (r *tripRules) void(tick int64) {
	if mark := &r.bookmarks[tick%windowTicks]; mark.tick == tick {
		mark.voided++
	}
}

// noteLoss notes that a call sent at the given time has lost its connection. If the call belongs
// to an incident that has been counted already, the failure that gobreaker is about to count is offset.
func (r *tripRules) noteLoss(sent, now time.Duration, mark *bookmark) {
	if r.incident.calls == 0 || sent >= r.incident.began || now-r.incident.began > incidentSpan {
		r.incident = incident{began: now, calls: 1}
		return
	}
	mark.repeats = max(mark.repeats, r.incident.calls)
	r.incident.calls++
	r.streakOffset--
}

func (r *tripRules) streak(counts gobreaker.Counts) int {
	return int(counts.ConsecutiveFailures) + r.streakOffset
}

// shouldOpen is gobreaker's ReadyToTrip, which it calls after each failure of a closed circuit.
func (r *tripRules) shouldOpen(cfg *Config, counts gobreaker.Counts) bool {
	if r.mustOpen || cfg.Failures != Off && r.streak(counts) >= cfg.Failures {
		return true
	}
	failed, calls := r.recent(counts)
	return cfg.FailureRatio != Off && calls >= cfg.MinRequests && float64(failed)/float64(calls) >= cfg.FailureRatio
}

// recent returns the failures and the calls within the window. Only the largest incident counts as
// one call: an upstream that loses connections again and again is failing.
func (r *tripRules) recent(counts gobreaker.Counts) (failed, calls int) {
	oldest := r.bookmarks[r.tick%windowTicks]
	var voided, repeats int32
	for _, mark := range r.bookmarks {
		if mark.tick == 0 || r.tick-mark.tick >= windowTicks {
			continue
		}
		if mark.tick < oldest.tick {
			oldest = mark
		}
		voided, repeats = voided+mark.voided, max(repeats, mark.repeats)
	}
	// The totals may wrap around, which leaves their differences right.
	failed = max(int(counts.TotalFailures-oldest.failures)-int(repeats), 0)
	return failed, failed + int(counts.TotalSuccesses-oldest.successes) - int(voided)
}
