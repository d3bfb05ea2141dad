package redisstore

import (
	"hash/maphash"
	"time"

	"github.com/sluice/sluice/core/internal/memory"
)

// This file tells whether a process is a key's only writer, which lets it keep the whole limit without
// Redis. Each reply gives the key's value before and after. If nobody else writes, every "before" is an
// earlier "after". So in the sum of all hash(after) - hash(before) everything cancels but the hash of the
// latest value, whatever order the replies come in. One write by another process spoils the sum for as
// long as the value lives.

const (
	hashBits = 20 // two hashes fit in a note
	hashMask = 1<<hashBits - 1

	// Redis keeps a value for one to two seconds after its usage ends. Any other process that comes in
	// that time sees the value, so no two processes take themselves for its only writer at once.
	valueSurelyLingers = int64(time.Second)
	valueNeverLingers  = int64(3 * time.Second)
)

// writes is the contents of a writersNote.
type writes struct {
	sum, latest int64 // latest is the hash of the latest value
	usageEnds   int64
}

func (w writes) allOwn() bool { return w.sum == w.latest }

var valueSeed = maphash.MakeSeed()

func hashValue(value string) int64 {
	if value == "" {
		return 0
	}
	return int64(maphash.String(valueSeed, value) & hashMask)
}

func unpackWrites(n memory.Note) writes {
	return writes{n.Value >> hashBits, n.Value & hashMask, n.Until - valueNeverLingers}
}

func (w writes) pack() memory.Note {
	return memory.Note{Until: w.usageEnds + valueNeverLingers, Value: w.sum<<hashBits | w.latest}
}

// noteWrite adds a reply to what is known of the key's writers. usageEnds is when the value's last
// section ends.
func (c *localCopy) noteWrite(key memory.Key, r *reply, othersMayOwe bool, now, usageEnds int64) {
	before, after := hashValue(r.before), hashValue(r.value)
	c.editNote(key, writersNote, func(n memory.Note) memory.Note {
		w := unpackWrites(n)
		switch {
		case r.fate == replayed && w.allOwn() && w.latest != 0: // the value from before is lost, so the verdict stands
			before = w.latest
		case r.before == "" && (w.allOwn() || w.usageEnds <= now): // a new value, not a late reply about this one
			w.sum = 0
		}
		if othersMayOwe {
			w.sum++ // spoils the sum, as their writes will
		}
		w.sum = (w.sum + after - before) & hashMask
		if w.sum == after || !w.allOwn() && !r.outdated {
			w.latest, w.usageEnds = after, usageEnds
		}
		w.usageEnds = max(w.usageEnds, usageEnds)
		return w.pack()
	})
}

// onlyWriter reports whether, as far as this process has seen, all of the key's usage is its own.
func (c *localCopy) onlyWriter(key memory.Key, now int64) bool {
	n, _ := c.note(key, writersNote)
	w := unpackWrites(n)
	return w.allOwn() && w.latest != 0 && now < w.usageEnds+valueSurelyLingers
}

// stayOnlyWriter makes the verdict of onlyWriter last as long as usage that was admitted locally.
func (c *localCopy) stayOnlyWriter(key memory.Key, usageEnds int64) {
	c.editNote(key, writersNote, func(n memory.Note) memory.Note {
		w := unpackWrites(n)
		w.usageEnds = max(w.usageEnds, usageEnds)
		return w.pack()
	})
}
