package admin

import (
	"fmt"
	"slices"
	"time"
)

// A verdict answers "why is this customer refused" in a sentence or two.
type verdict struct {
	Tone             tone
	Headline, Detail string
}

// Verdict gives the gravest thing that is known. What is only possible is worded as that.
func (a *answer) Verdict() verdict {
	if list := a.where(func(r reading) bool { return r.certain() == refused }); list != nil {
		return a.refusal(list)
	}
	if list := a.where(reading.refusedNow); list != nil {
		return verdict{warn, "Refused off and on by " + limiterNames(list), "It was last refused " + ago(list[0].Last.Last) + ", though there is room for a request at this instant."}
	}
	if len(a.Shed) > 0 && a.Shed[0].Now {
		return verdict{bad, "Refused because the service is overloaded", "The shedder " + a.Shed[0].Limiter + " turned it away " + ago(a.Shed[0].Last) + ". A reset would not help."}
	}
	if list := a.where(func(r reading) bool { return r.Err != nil }); list != nil {
		return verdict{warn, "Cannot tell", "Its usage could not be read from " + limiterNames(list) + ". A limiter with FailClosed refuses everybody while its store is down."}
	}
	if list := a.where(func(r reading) bool { return r.possible() == refused }); list != nil {
		return verdict{warn, "It depends on its plan", planByPlan(list[0])}
	}
	if list := a.where(func(r reading) bool { return r.certain() == refusedIfCostly }); list != nil {
		return verdict{warn, "Costly requests are refused by " + limiterNames(list), "Less remains than some rules charge. Cheaper requests pass."}
	}
	if list := a.where(func(r reading) bool { return r.anyLimit(func(l limitReading) bool { return l.Outcome == queues }) }); list != nil {
		return verdict{warn, "May have to queue at " + limiterNames(list), "A request is refused if the queue is full or the wait is too long."}
	}
	if list := a.where(func(r reading) bool { return r.certain() == refusedInShadow }); list != nil {
		return verdict{shadow, "Not refused, but would be refused by " + limiterNames(list), "A limit in shadow only counts, so the next request passes."}
	}
	return a.noRefusal()
}

func (a *answer) refusal(list []reading) verdict {
	// The client waits for the slowest limiter. Where its plan is not known, that is a range.
	var soonest, latest limitReading
	var slowest string
	for _, r := range list {
		best, worst := r.deciding()
		if compareLimits(best, soonest) > 0 {
			soonest, slowest = best, r.Limiter
		}
		latest = slices.MaxFunc([]limitReading{latest, worst}, compareLimits)
	}
	v := verdict{Tone: bad, Headline: "Refused by " + limiterNames(list)}
	if !slices.ContainsFunc(list, func(r reading) bool { return !r.Banned() }) {
		v.Headline = "Banned by " + limiterNames(list)
	}
	switch at := clock(a.Time.Add(soonest.Wait + time.Second - 1)); {
	case soonest.Never():
		v.Detail = fmt.Sprintf("Waiting will not help: the limit is %q.", soonest.Limit)
	case soonest.wait() != latest.wait():
		v.Detail = fmt.Sprintf("The next request passes in %s at the soonest, depending on its plan.", span(max(soonest.wait(), time.Second)))
	case soonest.wait() == 0:
		v.Detail = fmt.Sprintf("It has %s in flight. The next passes when one ends.", plural(soonest.Used, "request"))
	case soonest.BannedFor > 0:
		v.Detail = fmt.Sprintf("The next request passes in %s, at %s.", span(soonest.Wait), at)
	default:
		v.Detail = fmt.Sprintf("%s of %s used on %s. The next request passes in %s, at %s.",
			groupDigits(soonest.Used), groupDigits(soonest.Limit.Capacity()), slowest, span(soonest.Wait), at)
	}
	return v
}

func planByPlan(r reading) string {
	var refusing, others []string
	for _, plan := range r.Plans {
		if slices.MaxFunc(plan.Limits, compareLimits).Outcome == refused {
			refusing = append(refusing, plan.Title)
		} else {
			others = append(others, plan.Title)
		}
	}
	if others == nil {
		return fmt.Sprintf("%s refuses it, unless it has other terms than %s.", r.Limiter, inWords(refusing))
	}
	return fmt.Sprintf("%s refuses it on %s, and not on %s.", r.Limiter, inWords(refusing), inWords(others))
}

func (a *answer) noRefusal() verdict {
	incomplete := slices.ContainsFunc(slices.Concat(a.Readings, a.Unused), func(r reading) bool { return r.Incomplete })
	switch {
	case a.where(func(r reading) bool { return !r.Everyone }) != nil:
	case a.Local():
		return verdict{warn, "No usage recorded in this process's copy", "The store may have some."}
	case incomplete || a.ByAddress != nil || a.ByParts != nil:
		return verdict{quiet, "No usage recorded", "Not every limit could be checked: see below. A key must match exactly, letter case included."}
	default:
		return verdict{quiet, "No usage recorded", "Either it has not been seen, or all that it used has expired. A key must match exactly, letter case included."}
	}
	if a.Local() || incomplete {
		return verdict{quiet, "Not refused, as far as is known", "The limits that the page can see have room for its next request."}
	}
	return verdict{good, "Not refused", "Each limit that was checked has room for its next request."}
}

// Local reports whether any of the answer comes from this process's copy.
func (a *answer) Local() bool {
	return slices.ContainsFunc(a.Readings, reading.Local) || slices.ContainsFunc(a.Unused, reading.Local)
}

func (a *answer) where(test func(reading) bool) (list []reading) {
	for _, r := range a.Readings {
		if test(r) {
			list = append(list, r)
		}
	}
	return list
}

func limiterNames(list []reading) string {
	var names []string
	for _, r := range list {
		if !slices.Contains(names, r.Limiter) {
			names = append(names, r.Limiter)
		}
	}
	return inWords(names)
}
