package core

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
)

// This file decides when a ban starts. A store refuses a banned key by itself (see limits.NewBan), but
// cannot tell whether a refusal is final: the caller may yet wait in a queue, or for a refund. So the
// limiter starts the ban afterwards. The store does that only if the key is not banned, so of any number
// of callers in any number of processes, one starts it.

// longestBan returns the longest ban of the policy's enforced limits, or of its shadows, or 0.
func (p Policy) longestBan(shadow bool) (longest time.Duration) {
	for _, l := range p {
		if l.params.Bans && l.IsShadow() == shadow {
			longest = max(longest, l.params.LongestBan)
		}
	}
	return longest
}

// appendBans appends the hidden limits that keep the policy's bans. A ban belongs to the key, so if any of
// the limiter's own policies can start one, every policy that enforces anything looks for it.
func (cp *compiledPlans) appendBans(lims []*limits.Compiled, policy Policy) []*limits.Compiled {
	enforces := slices.ContainsFunc(policy, func(l Limit) bool { return !l.IsShadow() })
	if longest := max(cp.longestBan, policy.longestBan(false)); longest > 0 && enforces {
		lims = append(lims, limits.NewBan(longest, false))
	}
	if longest := policy.longestBan(true); longest > 0 {
		lims = append(lims, limits.NewBan(longest, true))
	}
	return lims
}

// earnedBan returns the enforced or the shadow limit whose ban the decision has earned, or nil. Of
// several it is the one with the longest first ban. A limit that is full only of unsettled charges earns
// none, since they may all be refunded.
func (l *Limiter) earnedBan(d *decision, shadow bool) (by *limits.Compiled) {
	if d.isUnsettled() {
		return nil
	}
	results := d.results()
	open := d.set.OpenCharges(results)
	if shadow {
		open-- // the request was admitted, so one is its own
	}
	for i, lim := range d.set.Limits[:d.set.Visible] {
		switch {
		case lim.Shadow != shadow || !d.set.EarnsBan(i, results):
		case open > 0 && d.isLocal(): // an estimate counts each of them several times
		case open > 0 && lim.FitsAfterRefund(&results[i], d.cost, l.largestRefund(d, open)):
		case by == nil || lim.FirstBan > by.FirstBan:
			by = lim
		}
	}
	return by
}

// startBan starts the ban that the decision has earned, if any, and tells Observe. It then replaces d with
// the decision that the request would get from now on.
func (l *Limiter) startBan(ctx context.Context, d *decision, req *Request, plan *plan, shadow bool) {
	by := l.earnedBan(d, shadow)
	if by == nil || plan.all.BanIndex(shadow) < 0 { // an update may have brought the limit during a wait
		return
	}
	banned := decision{key: d.key, cost: d.cost}
	started := l.ban(&banned, req.Key, plan.all, by, int64(l.maxWait), d.isLocal())
	refusal := banned.refusal(shadow)
	if refusal == nil {
		return
	}
	if started {
		if !shadow {
			l.bans.Add(1)
		}
		i := slices.IndexFunc(plan.all.Limits, func(lim *limits.Compiled) bool { return lim.StateID == by.StateID })
		l.tell(ctx, Banned, req, banned.usage(max(i, 0)), refusal)
	}
	*d = banned
}
