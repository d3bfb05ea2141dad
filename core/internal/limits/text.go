package limits

import (
	"fmt"
	"strconv"
	"time"
)

// This file writes a limit as text: for people, and as the shape that names its stored state.

// String returns the limit in the form that core.ParsePolicy reads.
func (p Params) String() string {
	text := p.Kind.String()
	switch {
	case p.Kind == Token:
		text = fmt.Sprintf("%d/%s", p.N, p.perText())
	case p.IsRate():
		text += fmt.Sprintf(" %d/%s", p.N, p.perText())
	case p.HoldsSlots():
		text += fmt.Sprintf(" %d", p.N)
	}
	defaults := New(p.Kind, p.N, p.Per)
	if p.Burst != defaults.Burst {
		text += fmt.Sprintf(" burst %d", p.Burst)
	}
	if p.Queue != defaults.Queue {
		text += fmt.Sprintf(" queue %d", p.Queue)
	}
	if p.Aligned {
		text += " aligned " + zoneText(p.Loc)
	}
	if p.Monthly && p.Day != 1 || !p.Monthly && p.Day != 0 {
		text += fmt.Sprintf(" from %d", p.Day)
	}
	if p.Bans {
		if text += " ban " + banText(p.FirstBan); p.LongestBan != p.FirstBan {
			text += " to " + banText(p.LongestBan)
		}
	}
	if p.Warns {
		text += " warn " + p.warnText()
	}
	if p.Shadow {
		text += " shadow"
	}
	return text
}

// Shape names everything about the limit but its numbers, as in "fixed-1d-UTC". A key's usage belongs
// to the shape, so it survives a change of numbers. The text is part of the format of stored state.
func (p Params) Shape() string {
	shape := p.Kind.String()
	if p.Monthly {
		shape += "-month"
	} else if p.IsRate() {
		shape += "-" + periodText(p.Per)
	}
	if p.Aligned {
		shape += "-" + zoneText(p.Loc)
	}
	if p.Day > 1 {
		shape += "-from-" + strconv.Itoa(int(p.Day))
	}
	if p.Shadow {
		shape += "-shadow"
	}
	return shape
}

// perText writes what follows the slash in a rate.
func (p Params) perText() string {
	if p.Monthly {
		return "month"
	}
	switch p.Per {
	case time.Second:
		return "s"
	case time.Minute:
		return "min"
	case time.Hour:
		return "h"
	case 24 * time.Hour:
		return "day"
	}
	return periodText(p.Per)
}

// banText writes the length of a ban.
func banText(length time.Duration) string {
	if length == 24*time.Hour {
		return "24h"
	}
	return periodText(length)
}

// periodText writes a period in the largest unit that divides it.
func periodText(per time.Duration) string {
	for _, unit := range []struct {
		name string
		size time.Duration
	}{
		{"d", 24 * time.Hour}, {"h", time.Hour}, {"m", time.Minute},
		{"s", time.Second}, {"ms", time.Millisecond}, {"us", time.Microsecond},
	} {
		if per%unit.size == 0 && per != 0 {
			return strconv.FormatInt(int64(per/unit.size), 10) + unit.name
		}
	}
	return strconv.FormatInt(int64(per), 10) + "ns"
}

// zoneText names a location. One whose offset never changes is named by that offset, since a
// time.FixedZone's own name is arbitrary.
func zoneText(loc *time.Location) string {
	if loc == nil {
		return "nil"
	}
	epoch := time.Unix(0, 0).In(loc)
	if start, end := epoch.ZoneBounds(); loc == time.Local || !start.IsZero() || !end.IsZero() {
		return loc.String()
	}
	if _, offset := epoch.Zone(); offset == 0 {
		return "UTC"
	}
	return epoch.Format("UTC-07:00")
}
