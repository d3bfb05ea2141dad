package limits

import (
	"fmt"
	"strconv"
	"time"
)

var kindNames = [...]string{
	"invalid", Token: "token", Leaky: "leaky", Fixed: "fixed", Sliding: "sliding",
	Semaphore: "concurrent", Unlimited: "unlimited", Blocked: "blocked",
}

// String returns the kind's word in a policy's text.
func (k Kind) String() string { return kindNames[k] }

// String returns the limit in the form that core.ParsePolicy reads.
func (d Def) String() string {
	text := d.Kind.String()
	switch {
	case d.Kind == Token:
		text = fmt.Sprintf("%d/%s", d.N, perText(d.Per))
	case d.Timed():
		text += fmt.Sprintf(" %d/%s", d.N, perText(d.Per))
	case d.Kind == Semaphore:
		text += fmt.Sprintf(" %d", d.N)
	}
	plain := New(d.Kind, d.N, d.Per)
	if d.Burst != plain.Burst {
		text += fmt.Sprintf(" burst %d", d.Burst)
	}
	if d.Queue != plain.Queue {
		text += fmt.Sprintf(" queue %d", d.Queue)
	}
	if d.Aligned {
		text += " aligned " + zoneText(d.Loc)
	}
	if d.Shadow {
		text += " shadow"
	}
	return text
}

// Shape names what usage belongs to: everything about the limit but its numbers. It is part of the
// format of stored state.
func (d Def) Shape() string {
	shape := d.Kind.String()
	if d.Timed() {
		shape += "-" + periodText(d.Per)
	}
	if d.Aligned {
		shape += "-" + zoneText(d.Loc)
	}
	if d.Shadow {
		shape += "-shadow"
	}
	return shape
}

// perText writes what follows the slash in a rate.
func perText(per time.Duration) string {
	switch per {
	case time.Second:
		return "s"
	case time.Minute:
		return "min"
	case time.Hour:
		return "h"
	case 24 * time.Hour:
		return "day"
	}
	return periodText(per)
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
