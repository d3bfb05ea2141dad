package respond

import (
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/sluice/sluice/core"
)

// A limitText is what responses say about one limit, as far as that is the same in all of them. It also
// serves limits that differ from its own only in their numbers, but for the field policy.
type limitText struct {
	limit core.Limit
	name  string // the Usage.Name
	twin  int    // how many other limits have taken that name

	policy       string // its item in RateLimit-Policy; "" for a limit that is not reported
	policyPrefix string // that item, up to the quota
	statePrefix  string // its item in RateLimit, up to the number that remains
	quota        quota
	problem      *Problem // the default body when this limit alone refuses

	next   atomic.Pointer[limitText]       // see renamed
	recent [16]atomic.Pointer[recentState] // see stateText
}

// shownName keeps limits of one name apart: "ip", "ip#2", "ip#3".
func (t *limitText) shownName() string {
	if t.twin == 0 {
		return t.name
	}
	return t.name + "#" + strconv.Itoa(t.twin+1)
}

// renamed returns the text under the next name, for a response in which its own is taken.
func (t *limitText) renamed() *limitText {
	if t.next.Load() == nil {
		t.next.Store(newLimitText(&core.Usage{Limit: t.limit, Name: t.name}, t.problem.Status, t.twin+1))
	}
	return t.next.Load()
}

func newLimitText(u *core.Usage, status, twin int) *limitText {
	text := &limitText{limit: u.Limit, name: u.Name, twin: twin}
	text.problem = NewProblem(status, text.shownName())
	if !isReported(&u.Limit) {
		return text
	}
	name := strconv.Quote(text.shownName()) // on printable ASCII, Go's quoting and RFC 9651's agree
	text.policyPrefix, text.statePrefix = name+";q=", name+";r="
	text.quota.units, text.quota.window = quotaOf(&u.Limit)
	text.policy = string(text.appendPolicy(nil, text.quota))
	return text
}

// appendPolicy appends the limit's item in RateLimit-Policy, with the given numbers.
func (t *limitText) appendPolicy(buf []byte, q quota) []byte {
	if q == t.quota && t.policy != "" {
		return append(buf, t.policy...)
	}
	if buf = appendParam(buf, t.policyPrefix, q.units); q.window > 0 {
		return appendParam(buf, ";w=", q.window)
	} else if q.units > 0 {
		return append(buf, `;qu="concurrent-requests"`...)
	}
	return buf
}

// serves reports whether the usage's limit is the text's own, but perhaps for its numbers.
func (t *limitText) serves(u *core.Usage) bool {
	return t.name == u.Name && t.limit.Kind() == u.Limit.Kind() && t.limit.IsShadow() == u.Limit.IsShadow()
}

const (
	maxFirstTexts = 8
	maxNamedTexts = 1 << 14
)

// textOf returns a text for a usage's limit, and the limit's quota. Caching texts saves a third of the time
// that headers add to a request. The first few limits get their own. Requests can bring any number more,
// so those share one for each name.
func (rep *Reporter) textOf(u *core.Usage) (*limitText, quota) {
	var first []*limitText
	if p := rep.firstTexts.Load(); p != nil {
		first = *p
	}
	for _, text := range first {
		if text.limit.N() == u.Limit.N() && text.limit == u.Limit && text.name == u.Name {
			return text, text.quota
		}
	}
	if len(first) < maxFirstTexts {
		// If two requests add a text at once, one text is lost, and is made again when it is next needed.
		text := newLimitText(u, rep.refusalStatus(), rep.Twin)
		rep.firstTexts.Store(new(append(slices.Clip(first), text)))
		return text, text.quota
	}
	units, window := quotaOf(&u.Limit)
	for _, text := range first {
		if text.serves(u) {
			return text, quota{units, window}
		}
	}
	return rep.namedText(u), quota{units, window}
}

func (rep *Reporter) namedText(u *core.Usage) *limitText {
	if cached, found := rep.namedTexts.Load(u.Name); found && cached.(*limitText).serves(u) {
		return cached.(*limitText)
	}
	if rep.namesAdded.Add(1)%maxNamedTexts == 0 {
		rep.namedTexts.Clear()
	}
	text := newLimitText(u, rep.refusalStatus(), rep.Twin)
	rep.namedTexts.Store(text.name, text)
	return text
}
