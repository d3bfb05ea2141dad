package redisstore

import (
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
)

// A verb is what the script does to a key.
type verb string

const (
	take   verb = "take"
	look   verb = "look"
	settle verb = "settle"
	reset  verb = "reset"
)

// An op is what a request asks for, apart from its key. Equal ops in a batch are sent once.
type op struct {
	verb       verb
	set        *limits.Set
	amount     int64 // the cost, or the change that settles it
	waitBudget int64
	holder     string // whose lease a semaphore's slots go on
	marks      marks
}

// marks say what each limit is settled against: see lua/window.lua and lua/semaphore.lua. They are
// int64s packed in a string, so that ops can be compared.
type marks string

// unmarked is the mark of a limit that is not to be settled.
const unmarked = -1

func (m marks) with(mark int64) marks {
	return m + marks(binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(mark)))
}

func (m marks) at(i int) int64 {
	if m == "" {
		return unmarked
	}
	return int64(binary.BigEndian.Uint64([]byte(m[8*i : 8*i+8])))
}

// terms build a JSON array. The script takes its terms by position, since names would cost Redis more
// than the decision does.
type terms []byte

func (t terms) ints(values ...int64) terms {
	for _, v := range values {
		t = append(strconv.AppendInt(t, v, 10), ',')
	}
	return t
}

// word adds a text that needs no escaping.
func (t terms) word(text string) terms { return append(append(append(t, '"'), text...), '"', ',') }
func (t terms) flag(set bool) terms    { return append(strconv.AppendBool(t, set), ',') }
func (t terms) open() terms            { return append(t, '[') }
func (t terms) close() terms           { return append(t[:len(t)-1], ']', ',') }

// span adds a time rounded up to microseconds, and by how much in 1/(1000 n) of one.
func (t terms) span(span limits.Span, n int64) terms {
	rounded := micros(span.Ns)
	return t.ints(rounded, (rounded*microsecond-span.Ns)*n+span.RoundedUp)
}

func micros(ns int64) int64 { return (ns + microsecond - 1) / microsecond }

// encode returns the script's argument that does the op so many times over to each of so many keys.
func (o *op) encode(keys, times int, lease time.Duration) []byte {
	if o.verb == look || o.verb == take && slices.ContainsFunc(o.set.Limits, (*limits.Compiled).RefusesAll) {
		times = 0
	}
	t := make(terms, 0, 128*len(o.set.Limits)).open().word(string(o.verb)).ints(int64(keys), int64(times))
	for i, lim := range o.set.Limits {
		if lim.Stateful() {
			t = o.appendLimit(t.open(), lim, o.marks.at(i), lease).close()
		}
	}
	t = t.close()
	return t[:len(t)-1]
}

// appendLimit adds what the new method of the limit's kind reads, with every division done beforehand.
// Its room is the highest count or backlog that admits the request, and negative if none does.
func (o *op) appendLimit(t terms, lim *limits.Compiled, mark int64, lease time.Duration) terms {
	cost := max(o.amount, 0)
	head := func(kind string) terms { return t.word(kind).word(storedShape(lim)).flag(lim.Shadow) }
	switch lim.Kind {
	case limits.Semaphore:
		return head("semaphore").ints(lim.N-1, mark, lease.Microseconds()).word(o.holder)
	case limits.Fixed:
		return head("fixed").ints(lim.N-cost, mark, o.amount, micros(int64(lim.Per))).ints(windowEdges(lim)...)
	case limits.Sliding:
		grain := max(lim.MergeInterval(limits.MaxCount)/microsecond, 1)
		return head("sliding").ints(lim.N-cost, mark, o.amount, micros(int64(lim.Per)), grain, lim.ExactBelow())
	}
	t = head("bucket").flag(lim.Paces()).ints(lim.N).
		word(" "+strconv.FormatInt(lim.N, 10)+":"+strconv.FormatInt(lim.Capacity(), 10)).
		span(lim.TimeFor(lim.Capacity()), lim.N)
	if o.verb == settle {
		return t.ints(mark, o.amount).span(limits.Span{Ns: int64(lim.Per)}, 1)
	}
	room, fits := lim.MaxBacklogFor(cost, o.waitBudget)
	if !fits {
		return t.ints(-1, 0)
	}
	return t.span(room, lim.N).span(lim.TimeFor(cost), lim.N)
}

// width returns how many of the set's limits the script is told of: those that have a state.
func width(set *limits.Set) (n int) {
	for _, lim := range set.Limits {
		if lim.Stateful() {
			n++
		}
	}
	return n
}

// windowEdges stands in for the time zones that Lua lacks. It returns a time half a period ago and the
// next two ends of an aligned window, so Redis's clock can be that far from ours either way.
func windowEdges(lim *limits.Compiled) []int64 {
	if !lim.Aligned {
		return nil
	}
	from := time.Now().Add(-lim.Per / 2)
	first := lim.WindowEnd(from)
	return []int64{from.UnixMicro(), first.UnixMicro(), lim.WindowEnd(first).UnixMicro()}
}
