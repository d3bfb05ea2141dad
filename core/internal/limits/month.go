package limits

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// A calendar month is an aligned fixed window whose end comes from the date, not from its period.

// longestMonth is the Per of a calendar month, for whatever needs its rough length.
const longestMonth = 31 * 24 * time.Hour

// NewMonthly returns a limit of n in each calendar month of the location.
func NewMonthly(n int64, loc *time.Location) Params {
	return Params{Kind: Fixed, N: n, Per: longestMonth, Loc: loc, Day: 1, Aligned: true, Monthly: true}
}

// SetDay sets the day on which a month begins. A bad one stays bad, for Validate to report.
func (p *Params) SetDay(day int) {
	if p.Day = int32(min(max(day, math.MinInt32), math.MaxInt32)); day == 0 && !p.Monthly {
		p.Day = -1 // 0 stands for no day
	}
}

func (p Params) validateMonth() error {
	switch {
	case !p.Monthly && p.Day != 0:
		return errors.New("from: only a calendar month begins on a day")
	case p.Monthly && (p.Day < 1 || p.Day > 31):
		return fmt.Errorf("from: the day is %d, must be from 1 to 31", p.Day)
	}
	return nil
}

// nextMonth returns when the next month begins after the given reading of the clocks. Both are as from
// localClock.
func (c *Compiled) nextMonth(clock time.Duration) time.Duration {
	year, month, _ := time.Unix(0, int64(clock)).UTC().Date()
	for ; ; month++ {
		lastDay := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
		start := time.Date(year, month, min(int(c.Day), lastDay), 0, 0, 0, 0, time.UTC)
		if next := time.Duration(start.UnixNano()); next > clock {
			return next
		}
	}
}
