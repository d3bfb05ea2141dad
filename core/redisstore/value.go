package redisstore

import (
	"errors"
	"iter"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
)

// The script writes values, as lua/value.lua describes. This file reads them.

const microsecond = int64(time.Microsecond)

var errMalformed = errors.New("a stored value is malformed")

// storedShape names a limit's section. A time zone's name, which could be any text, is escaped.
func storedShape(lim *limits.Compiled) string {
	if lim.Aligned {
		return url.PathEscape(lim.StateID)
	}
	return lim.StateID
}

// A state is one limit's section of a value, with its times in Unix nanoseconds.
type state struct {
	limits.State
	limit *limits.Compiled // for a bucket, with the numbers that it was last used under
}

// readState finds the limit's state in a value that the script returned at the given time.
func readState(value string, lim *limits.Compiled, now int64) (st state, err error) {
	st = state{limits.State{Until: now}, lim}
	if lim.KeepsLog() {
		st.Extra = new(limits.Extra)
	}
	f := fields{rest: findSection(value, storedShape(lim))}
	if f.rest == "" {
		return st, nil
	}
	st.Until, st.Count = f.time(now), f.number()
	switch {
	case lim.IsBucket():
		if st.limit, err = lim.WithNumbers(f.number(), f.number()); err != nil {
			return st, errMalformed
		}
		st.Until, st.Count = max(st.Until-st.Count/st.limit.N, now), st.Count%st.limit.N
	case lim.KeepsLog():
		st.Extra.Log = make([]limits.Record, 0, strings.Count(f.rest, ":"))
		for f.rest != "" {
			st.Extra.Log = append(st.Extra.Log, limits.Record{Until: f.time(now), Cost: f.number()})
		}
	}
	if f.malformed {
		return st, errMalformed
	}
	return st, nil
}

// findSection returns what follows the shape in its section, or "" if it has none.
func findSection(value, shape string) string {
	for section := range strings.SplitSeq(value, ";") {
		if name, rest, _ := strings.Cut(section, " "); name == shape {
			return rest
		}
	}
	return ""
}

// lastTill returns when the value's last section ends.
func lastTill(value string, now int64) int64 {
	last := now
	for section := range strings.SplitSeq(value, ";") {
		if _, rest, found := strings.Cut(section, " "); found {
			last = max(last, (&fields{rest: rest}).time(now))
		}
	}
	return last
}

// A lease is the slots of a semaphore that one limiter holds.
type lease struct {
	holder      string
	till, slots int64 // till is in microseconds
}

// leasesIn yields the leases of a semaphore in a value that the script returned.
func leasesIn(value string, lim *limits.Compiled) iter.Seq[lease] {
	return func(yield func(lease) bool) {
		for text := range strings.SplitSeq(findSection(value, storedShape(lim)), " ") {
			holder, rest, found := strings.Cut(text, ":")
			if f := (fields{rest: rest}); found && !yield(lease{holder, f.number(), f.number()}) {
				return
			}
		}
	}
}

// heldByOthers returns how many of a semaphore's slots are not the holder's, and when the last of their
// leases ends.
func heldByOthers(value string, lim *limits.Compiled, holder string, now int64) (slots, until int64) {
	until = now
	for l := range leasesIn(value, lim) {
		if l.holder != holder {
			slots, until = min(slots+l.slots, limits.MaxCount), max(until, l.till*microsecond)
		}
	}
	return slots, until
}

// fields reads the numbers of a section in turn.
type fields struct {
	rest      string
	malformed bool
}

func (f *fields) number() int64 {
	end := 0
	for end < len(f.rest) && f.rest[end] != ' ' && f.rest[end] != ':' {
		end++
	}
	n, err := strconv.ParseUint(f.rest[:end], 10, 53)
	f.rest, f.malformed = f.rest[min(end+1, len(f.rest)):], f.malformed || err != nil
	return int64(n)
}

func (f *fields) time(now int64) int64 {
	return min(max(f.number()*microsecond, now), now+limits.MaxBacklog)
}
