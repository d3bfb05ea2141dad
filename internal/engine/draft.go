package engine

import (
	"net/http"
	"slices"

	"github.com/sluice/sluice/core"
)

// A draft gathers the items of the RateLimit-Policy and RateLimit headers, so that they are written
// once however many rules apply. The zero draft is empty.
type draft struct {
	len   int
	first [usageRoom]standing
	rest  []standing
}

// A standing is where a client stands with one limit.
type standing struct {
	*item
	remaining, seconds int64
}

func (d *draft) add(it *item, u *core.Usage) {
	if it.policy == "" {
		return
	}
	s := standing{it, min(int64(u.Remaining), it.quota), wholeSeconds(u.RefillAfter)}
	if d.len < len(d.first) {
		d.first[d.len] = s
	} else {
		d.rest = append(d.rest, s)
	}
	d.len++
}

func (d *draft) at(i int) *standing {
	if i < len(d.first) {
		return &d.first[i]
	}
	return &d.rest[i-len(d.first)]
}

// write adds the items to the two RFC 9651 lists, after any from outer middleware. Both lists are cut
// from one string, so it allocates twice.
func (d *draft) write(header http.Header) {
	if d.len == 0 {
		return
	}
	var outerState, outerPolicy []string
	if len(header) > 0 {
		outerState, outerPolicy = header[stateHeader], header[policyHeader]
	}
	text := appendMembers(make([]byte, 0, 256), outerState)
	for i := range d.len {
		s := d.at(i)
		if text = appendParam(text, s.statePrefix, s.remaining); s.timed {
			text = appendParam(text, ";t=", s.seconds)
		}
		text = append(text, separator...)
	}
	stateLen := len(text) - len(separator)

	values := make([]string, 2)
	if d.len == 1 && len(outerPolicy) == 0 {
		values[0], values[1] = d.first[0].policy, string(text[:stateLen])
	} else {
		text = appendMembers(text, outerPolicy)
		for i := range d.len {
			text = append(append(text, d.at(i).policy...), separator...)
		}
		both := string(text[:len(text)-len(separator)])
		values[0], values[1] = both[stateLen+len(separator):], both[:stateLen]
	}
	header[policyHeader], header[stateHeader] = slices.Clip(values[:1]), values[1:]
}

const separator = ", "

// appendMembers appends a header's lines, with a separator after each.
func appendMembers(text []byte, lines []string) []byte {
	for _, line := range lines {
		if line != "" {
			text = append(append(text, line...), separator...)
		}
	}
	return text
}
