package memory

import (
	"time"

	"github.com/sluice/sluice/core/internal/limits"
)

// This file places aligned windows, which end by the wall clock, on the table's clock, which is
// monotonic.
//
// The two clocks cannot be read at one instant, and the wall clock can be stepped. So a key's window
// may run out on the table's clock while the wall clock is still inside it. Asking the wall clock alone
// would then open the same window again, with a fresh quota. Instead a shard remembers each shape's
// present window, and once that has run out it moves on to a later one.

// A window is the present window of one aligned shape.
type window struct {
	end   time.Time // on the wall clock
	until int64     // on the table's clock: the earliest end that any key has been given
}

// maxWindows bounds a calendar, since requests can bring any number of shapes.
const maxWindows = 1024

// A calendar holds a shard's present windows.
type calendar struct {
	epoch   time.Time         // the zero of the table's clock
	windows map[uint64]window // by Compiled.Salt
}

// until returns when an aligned window that opens at now ends, on the table's clock. wall and wallAt are
// one reading of the two clocks, made no earlier than now.
func (c *calendar) until(lim *limits.Compiled, now int64, wall time.Time, wallAt int64) int64 {
	w, known := c.windows[lim.Salt]
	switch left := w.end.Sub(wall); {
	case !known || left <= 0 || left > 2*lim.Per:
		// The wall clock has left the window: forwards, or so far back that nobody should wait for it.
		w = window{lim.WindowEnd(wall), limits.Forever}
	case w.until <= now:
		w = window{lim.WindowEnd(w.end), limits.Forever}
	}
	until := wallAt + int64(w.end.Sub(wall))
	w.until = min(w.until, until)
	if c.windows == nil {
		c.windows = map[uint64]window{}
	}
	if !known && len(c.windows) >= maxWindows {
		for other := range c.windows {
			delete(c.windows, other)
			break
		}
	}
	c.windows[lim.Salt] = w
	return until
}

// placeWindow gives an unused state its WindowEnd, if its limit is aligned.
func (sh *shard) placeWindow(ls *loadedState) {
	if ls.limit.Aligned {
		ls.WindowEnd = sh.windowEnd(ls.limit)
	}
}

// windowEnd returns when an aligned window that opens now ends, on the table's clock.
func (sh *shard) windowEnd(lim *limits.Compiled) int64 {
	wall := time.Now()
	return sh.calendar.until(lim, sh.now, wall, int64(wall.Sub(sh.calendar.epoch)))
}
