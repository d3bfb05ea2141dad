package limits

import (
	"errors"
	"fmt"
	"math"
	"strconv"
)

// A warning needs no state of its own. A store makes each charge in one step and reports the usage that
// it left, so exactly one charge sees the usage go from below the limit's threshold to it or above.

// wholeShare is a Params.WarnShare of 100%. Whole numbers keep 7% of 100 at exactly 7.
const wholeShare = 1_000_000

// SetWarning sets the share of the limit to warn at. A bad one stays bad, for Validate to report.
func (p *Params) SetWarning(share float64) {
	const slack = 1e-6 // for a decimal share that a float64 holds just too low
	p.Warns, p.WarnShare = true, 0
	if !math.IsNaN(share) {
		p.WarnShare = int32(min(max(share*wholeShare+slack, math.MinInt32), math.MaxInt32))
	}
}

func (p Params) validateWarning() error {
	switch {
	case !p.Warns:
	case !p.IsRate():
		return errors.New("warn: only a rate or a quota has usage to warn of")
	case p.WarnShare < 1 || p.WarnShare > wholeShare:
		return fmt.Errorf("warn: the share is %v (%s), must be above 0 and at most 1; 80%% is 0.8", float64(p.WarnShare)/wholeShare, p.warnText())
	}
	return nil
}

func (p Params) warnText() string {
	return strconv.FormatFloat(float64(p.WarnShare)/(wholeShare/100), 'f', -1, 64) + "%"
}

// Crossed reports whether a charge of the cost, which left the result r, took the usage to the limit's
// warning from below it.
func (c *Compiled) Crossed(r *Result, cost int64) bool {
	if !c.Warns || cost <= 0 {
		return false
	}
	threshold, used := (c.capacity*int64(c.WarnShare)+wholeShare-1)/wholeShare, c.Used(r)
	return used >= threshold && used-cost < threshold
}
