package breaker

import "sync/atomic"

// windowSlots is how many steps a window rolls in.
const windowSlots = 10

// A tick numbers the steps of a window.
type tick uint32

// A window counts events over its latest windowSlots ticks, with no lock. Each slot has a tick in
// its upper half, and that tick's count in its lower.
type window [windowSlots]atomic.Uint64

func unpack(slot uint64) (tick, uint32) { return tick(slot >> 32), uint32(slot) }

func (w *window) add(now tick) {
	slot := &w[now%windowSlots]
	for {
		old := slot.Load()
		next := old + 1
		if at, _ := unpack(old); at != now {
			next = uint64(now)<<32 | 1
		}
		if slot.CompareAndSwap(old, next) {
			return
		}
	}
}

// remove takes back an event that was added then, unless it has been overwritten.
func (w *window) remove(then tick) {
	slot := &w[then%windowSlots]
	for {
		old := slot.Load()
		if at, count := unpack(old); at != then || count == 0 || slot.CompareAndSwap(old, old-1) {
			return
		}
	}
}

func (w *window) sum(now tick) (total int) {
	for i := range w {
		if at, count := unpack(w[i].Load()); now-at < windowSlots {
			total += int(count)
		}
	}
	return total
}

func (w *window) clear() {
	for i := range w {
		w[i].Store(0)
	}
}
