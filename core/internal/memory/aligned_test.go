package memory

import (
	"testing"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
)

// No test can step the wall clock through the public API, so this one plays the readings to a calendar.
func TestWindowsWhenTheWallClockSteps(t *testing.T) {
	params := limits.New(limits.Fixed, 1, time.Minute)
	params.Aligned, params.Loc = true, time.UTC
	lim, noon := limits.Compile(params, "api"), time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	const s = time.Second
	for name, test := range map[string]struct{ now, step, until time.Duration }{
		"steady, in the window":                            {now: 30 * s, until: 60 * s},
		"steady, at its end":                               {now: 60 * s, until: 120 * s},
		"a little back: the window is not opened twice":    {now: 60 * s, step: -2 * s, until: 122 * s},
		"far back: nobody waits for the clock to catch up": {now: 60 * s, step: -time.Hour, until: 120 * s},
		"forward, in the window":                           {now: 30 * s, step: 10 * s, until: 50 * s},
		"forward, past its end":                            {now: 30 * s, step: 40 * s, until: 80 * s},
	} {
		var c calendar
		c.until(lim, 0, noon, 0)
		if got := time.Duration(c.until(lim, int64(test.now), noon.Add(test.now+test.step), int64(test.now))); got != test.until {
			t.Errorf("%s: the window ends at %v, want %v", name, got, test.until)
		}
	}
}
