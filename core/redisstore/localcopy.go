package redisstore

import (
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/store"
)

// recheckAfter is how long a refusal by Redis lets the local copy refuse without asking. Others can
// only have used more since, unless they reset or refunded, which shows this much later.
const recheckAfter = int64(250 * time.Millisecond)

// A localCopy is what a limiter remembers of Redis's replies. Its times are on the clock of states.
type localCopy struct {
	states *memory.Table // each rate limit's state, with the charges that Redis has yet to hear of
	notes  *memory.Table // see the kinds of note below
	skew   int64         // the clock of notes minus that of states

	// refusedUntil is when the last refusedNote ends, or 0 once a reply has come after that. While nobody
	// is refused, it saves each request a look at the notes.
	refusedUntil atomic.Int64
}

// The kinds of note. A table tells them apart by their periods, which mean nothing else.
var (
	refusedNote = noteKind(1) // Redis has refused the key lately
	othersNote  = noteKind(2) // how many of a semaphore's slots other processes hold
	writersNote = noteKind(3) // see onlywriter.go
)

func noteKind(id time.Duration) *limits.Compiled {
	return limits.Compile(limits.New(limits.Fixed, limits.MaxN, id*time.Hour), "")
}

func (c *localCopy) init(maxKeys int) {
	c.states, c.notes = memory.New(maxKeys), memory.New(maxKeys)
	c.skew = c.notes.Now() - c.states.Now()
}

func (c *localCopy) now() int64 { return c.states.Now() }

func (c *localCopy) note(key memory.Key, kind *limits.Compiled) (n memory.Note, found bool) {
	n, found = c.notes.Note(key, kind)
	n.Until -= c.skew
	return n, found
}

func (c *localCopy) editNote(key memory.Key, kind *limits.Compiled, edit func(memory.Note) memory.Note) {
	c.notes.EditNote(key, kind, func(n memory.Note) memory.Note {
		n.Until -= c.skew
		n = edit(n)
		n.Until += c.skew
		return n
	})
}

func (c *localCopy) setNote(key memory.Key, kind *limits.Compiled, value, until int64) {
	c.editNote(key, kind, func(memory.Note) memory.Note { return memory.Note{Until: until, Value: value} })
}

// withShapes returns what stands for a key together with the shapes of some limits.
func withShapes(key memory.Key, lims ...*limits.Compiled) memory.Key {
	for _, lim := range lims {
		key ^= memory.Key(lim.Salt)
	}
	return key
}

// noteRefusal remembers that Redis has just refused the key under these limits.
func (c *localCopy) noteRefusal(key memory.Key, set *limits.Set, now int64) {
	c.setNote(withShapes(key, set.Limits...), refusedNote, 1, now+recheckAfter)
	c.refusedUntil.Store(now + recheckAfter)
}

func (c *localCopy) expireRefusals(now int64) {
	if until := c.refusedUntil.Load(); until != 0 && until < now {
		c.refusedUntil.CompareAndSwap(until, 0)
	}
}

// repeatsRefusal refuses the call, and reports true, if Redis has refused its key lately and the copy
// shows no room since. Slots that other processes hold do not count, as they may be free at any moment.
func (b *backend) repeatsRefusal(call *store.Call) bool {
	if b.copy.refusedUntil.Load() == 0 {
		return false
	}
	key := keyOf(call)
	if _, found := b.copy.note(withShapes(key, call.Set.Limits...), refusedNote); !found {
		return false
	}
	refused, current := b.copy.states.Refuses(key, call.Set, call.Cost, call.WaitBudget, call.Results)
	for i, lim := range call.Set.Limits {
		if current && call.Set.HasBan && !lim.Shadow && call.Set.EarnsBan(i, call.Results) {
			return false // a ban starts only on Redis's word
		}
	}
	if !current || !call.Set.HasSemaphore {
		return refused
	}
	stripe := b.accounts.lock(key)
	defer stripe.Unlock()
	for i, lim := range call.Set.Limits {
		if lim.HoldsSlots() {
			call.Results[i] = slotResult(lim, stripe.byKey[key].held(lim))
			refused = refused || call.Results[i].Wait > 0 && !lim.Shadow
		}
	}
	return refused
}

// slotResult returns what a semaphore with so many slots taken says to a request for one more.
func slotResult(lim *limits.Compiled, taken int64) limits.Result {
	return limits.Result{Wait: lim.Wait(&limits.State{Count: taken}, 0, 1, 0), Count: taken}
}
