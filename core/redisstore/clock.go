package redisstore

import "time"

// minStep is the least by which Redis's clock must go back for that to count. lua/prelude.lua has the same.
const minStep = int64(time.Second)

// A redisClock follows the clock of a lane's server, to notice when it is set back. Usage from before
// would then seem to last that much longer, and a bucket's cannot be told from debt. So each call tells
// the script the latest time that the clock is known to have shown, and while that is in the future the
// script shortens such usage. Times on Redis's clock are Unix nanoseconds.
type redisClock struct {
	offset      int64 // Redis's clock is at least this far ahead of the Store's; 0 until the first reply
	steppedFrom int64 // what it showed before it last went back
}

func (c *redisClock) latestKnown(now time.Duration) int64 {
	return max(c.steppedFrom, int64(now)+c.offset)
}

// observe is told when a batch ran on Redis's clock, and when it landed on the Store's.
func (c *redisClock) observe(b *batch, ranAt int64, now time.Duration) {
	if c.offset = ranAt - int64(now); ranAt < b.latestKnown-minStep {
		c.steppedFrom = max(c.steppedFrom, b.latestKnown)
	}
}

// A clockShift is the local copy's clock minus Redis's, by one reply. It is the Receipt of a call that
// Redis decided. All times of the reply are converted with the one reading, so that they stay in step.
type clockShift int64
