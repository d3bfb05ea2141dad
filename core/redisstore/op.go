package redisstore

import (
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/store"
)

// A verb is what the script does to a key. Each has a function in lua/batch.lua.
type verb string

const (
	take   verb = "take"
	peek   verb = "peek"
	settle verb = "settle" // changes a charge that Redis made, and states how many slots are held
	repay  verb = "repay"  // makes a change that this process made earlier, without Redis
	adjust verb = "adjust" // changes usage that belongs to no earlier charge
	ban    verb = "ban"
	reset  verb = "reset"
)

// decides reports whether the caller wants to know if the request fits.
func (v verb) decides() bool { return v == take || v == peek }

// settles reports whether the op changes usage by its amount, whether or not that fits.
func (v verb) settles() bool { return v == settle || v == repay || v == adjust }

// An op is what a request asks for, apart from its key. Equal ops in a batch are sent once.
type op struct {
	verb       verb
	set        *limits.Set
	amount     int64 // the cost, or the change that settles it
	waitBudget int64
	holder     string // whose lease a semaphore's slots go on
	lease      time.Duration
	marks      marks
	banner     *limits.Compiled // the limit whose ban is to start
}

// marks give one more number for each limit of an op that settles:
//
//	settle a semaphore   how many slots the holder has now
//	settle a refund      when the charge stops counting, in microseconds on Redis's clock
//	settle more cost     0
//	repay                for how many more microseconds the change counts
//
// They are int64s packed in a string, so that ops can be compared.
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

// chargeMarks returns the marks that add delta to a call that Redis admitted. Semaphores are left for
// request.countSlots.
func chargeMarks(call *store.Call, delta int64) (m marks) {
	if delta == 0 {
		return ""
	}
	for _, result := range call.Results {
		switch {
		case result.Wait > 0:
			m = m.with(unmarked)
		case delta > 0:
			m = m.with(0)
		default:
			m = m.with(micros(call.At + result.ResetAfter))
		}
	}
	return m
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

// times returns how often the script is to do the op for so many requests.
func (o *op) times(requests int) int {
	if o.verb == peek || o.verb == take && slices.ContainsFunc(o.set.Limits, (*limits.Compiled).RefusesAll) {
		return 0
	}
	return requests
}

// encode returns the script's argument that does the op for so many requests to each of so many keys.
func (o *op) encode(keys, requests int) []byte {
	t := make(terms, 0, 128*len(o.set.Limits)).open().word(string(o.verb)).ints(int64(keys), int64(o.times(requests)))
	for i, lim := range o.set.Limits {
		if lim.Stateful() {
			t = o.appendLimit(t.open(), lim, o.marks.at(i)).close()
		}
	}
	t = t.close()
	return t[:len(t)-1]
}

// appendLimit adds what the new method of the limit's kind reads, with every division done beforehand.
// Its room is the highest count or backlog that admits the request, and negative if none does.
func (o *op) appendLimit(t terms, lim *limits.Compiled, mark int64) terms {
	cost := max(o.amount, 0)
	head := func(kind string) terms {
		if t = t.word(kind).word(storedShape(lim)); lim.Shadow && lim.Bans {
			return t.word("bans")
		}
		return t.flag(lim.Shadow)
	}
	switch lim.Kind {
	case limits.Ban:
		if t = head("ban").ints(lim.Per.Microseconds()); o.banner != nil && o.banner.Shadow == lim.Shadow {
			return t.ints(o.banner.BanMillis())
		}
		return t
	case limits.Semaphore:
		return head("semaphore").ints(lim.N-1, mark, o.lease.Microseconds()).word(o.holder)
	case limits.Fixed:
		return head("fixed").ints(lim.N-cost, mark, o.amount, micros(int64(lim.Per))).ints(windowEdges(lim)...)
	case limits.Sliding:
		interval := max(lim.MergeInterval(limits.MaxCount)/microsecond, 1)
		return head("sliding").ints(lim.N-cost, mark, o.amount, micros(int64(lim.Per)), interval, lim.ExactBelow())
	}
	t = head("bucket").flag(lim.Paces()).ints(lim.N).
		word(" "+strconv.FormatInt(lim.N, 10)+":"+strconv.FormatInt(lim.Capacity(), 10)).
		span(lim.TimeFor(lim.Capacity()), lim.N)
	if o.verb.settles() {
		return t.ints(mark, o.amount).span(limits.Span{Ns: int64(lim.Per)}, 1)
	}
	room, fits := lim.MaxBacklogFor(cost, o.waitBudget)
	if !fits {
		return t.ints(-1, 0, 0, 0)
	}
	return t.span(room, lim.N).span(lim.TimeFor(cost), lim.N)
}

// statefulLimits returns how many of the set's limits the script is told of: those that have a state.
func statefulLimits(set *limits.Set) (n int) {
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
