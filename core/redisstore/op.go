package redisstore

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/limits"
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
	verb     verb
	set      *limits.Set
	amount   int64 // the cost, or the change that settles it
	patience int64
	holder   string // whose lease a semaphore's slots go on
	marks    string // to settle, a number for each limit: see lua/window.lua and lua/semaphore.lua
}

// unmarked is the mark of a limit that is not to be settled.
const unmarked = -1

// terms are a limit as the script needs it: with every division done that can be done beforehand.
// Times are in microseconds.
type terms struct {
	Kind   string      `json:"kind"`
	Shape  string      `json:"shape"`
	Shadow bool        `json:"shadow,omitempty"`
	Amount int64       `json:"amount"`
	Room   int64       `json:"room"` // the highest count or backlog that admits the request; negative if none
	Period int64       `json:"period"`
	Mark   json.Number `json:"mark,omitempty"`
	Holder string      `json:"holder,omitempty"`
	Edges  []int64     `json:"edges,omitempty"`
	*bucketTerms
	*slidingTerms
}

type bucketTerms struct {
	N           int64  `json:"n"`
	Numbers     string `json:"numbers"`
	Leaky       bool   `json:"leaky,omitempty"`
	RoomSpare   int64  `json:"roomSpare"`
	PeriodSpare int64  `json:"periodSpare"`
	Step        int64  `json:"step"`
	StepSpare   int64  `json:"stepSpare"`
	Full        int64  `json:"full"`
	FullSpare   int64  `json:"fullSpare"`
}

type slidingTerms struct {
	Grain      int64 `json:"grain"`
	ExactBelow int64 `json:"exactBelow"`
}

// encode returns the script's argument that does the op so many times over to each of so many keys.
func (o op) encode(keys, times int, lease time.Duration) []byte {
	all, marks := make([]terms, 0, len(o.set.Specs)), strings.Fields(o.marks)
	for i, s := range o.set.Specs {
		if s.Stateful() {
			t := o.terms(s, lease)
			if o.verb == settle {
				t.Mark = json.Number(marks[i])
			}
			all = append(all, t)
		}
	}
	if o.verb == look || o.verb == take && blocked(o.set) {
		times = 0
	}
	text, _ := json.Marshal(struct { // cannot fail on these types
		Verb   verb    `json:"verb"`
		Keys   int     `json:"keys"`
		Times  int     `json:"times"`
		Limits []terms `json:"limits"`
	}{o.verb, keys, times, all})
	return text
}

// width returns how many of the set's limits the script is told of: those that have a state.
func width(set *limits.Set) (n int) {
	for _, s := range set.Specs {
		if s.Stateful() {
			n++
		}
	}
	return n
}

func blocked(set *limits.Set) bool {
	for _, s := range set.Specs {
		if s.Kind == limits.Blocked && !s.Shadow {
			return true
		}
	}
	return false
}

func (o op) terms(s *limits.Spec, lease time.Duration) terms {
	cost := max(o.amount, 0)
	period, periodSpare := inMicroseconds(limits.Span{Ns: int64(s.Per)}, 1)
	t := terms{Shape: storedShape(s), Shadow: s.Shadow, Amount: o.amount, Room: s.N - cost, Period: period}
	switch s.Kind {
	case limits.Semaphore:
		t.Kind, t.Room, t.Period, t.Holder = "semaphore", s.N-1, lease.Microseconds(), o.holder
	case limits.Fixed:
		t.Kind, t.Edges = "fixed", windowEdges(s)
	case limits.Sliding:
		t.Kind, t.slidingTerms = "sliding", &slidingTerms{max(s.Grain(limits.MaxCount)/microsecond, 1), s.ExactBelow()}
	default:
		b := &bucketTerms{N: s.N, Numbers: fmt.Sprintf(" %d:%d", s.N, s.Capacity()), Leaky: s.Kind == limits.Leaky, PeriodSpare: periodSpare}
		b.Step, b.StepSpare = inMicroseconds(s.TimeFor(cost), s.N)
		b.Full, b.FullSpare = inMicroseconds(s.TimeFor(s.Capacity()), s.N)
		t.Kind, t.Room, t.bucketTerms = "bucket", -1, b
		if room, fits := s.BacklogRoom(cost, o.patience); fits {
			t.Room, b.RoomSpare = inMicroseconds(room, s.N)
		}
	}
	return t
}

// inMicroseconds rounds a span up, and says by how much in 1/(1000 n) of a microsecond.
func inMicroseconds(span limits.Span, n int64) (rounded, spare int64) {
	rounded = (span.Ns + microsecond - 1) / microsecond
	return rounded, (rounded*microsecond-span.Ns)*n + span.Spare
}

// windowEdges stands in for the time zones that Lua lacks. It returns a time half a period ago and the
// next two ends of an aligned window, so Redis's clock can be that far from ours either way.
func windowEdges(s *limits.Spec) []int64 {
	if !s.Aligned {
		return nil
	}
	from := time.Now().Add(-s.Per / 2)
	first := s.WindowEnd(from)
	return []int64{from.UnixMicro(), first.UnixMicro(), s.WindowEnd(first).UnixMicro()}
}

func appendMark(marks []byte, mark int64) []byte {
	return append(strconv.AppendInt(marks, mark, 10), ' ')
}
