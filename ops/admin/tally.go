package admin

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/core"
)

const (
	trackedClients = 128 // in one tally
	forgetAfter    = time.Hour
)

// A tally counts refusals by key, by the method of Misra and Gries: when it is full, a new key takes one from
// every count. So a flood of one-off keys cannot hide a frequent one. Keys that are no longer being refused
// get at most half of a full tally, so that they cannot keep out those that are.
type tally map[string]*count

// A count is one key's refusals, and what the last of them said.
type count struct {
	n           uint64
	last        time.Time
	plan        string
	limit       core.Limit
	bannedUntil time.Time
	reset       bool // by an operator, since the last refusal
}

func (t tally) add(key, plan string, usage *core.Usage, now time.Time) {
	c := t[key]
	if c == nil {
		if len(t) == trackedClients && !t.makeRoom(now) {
			return
		}
		c = new(count)
		t[strings.Clone(key)] = c // a key may be a small part of a large request
	}
	if c.plan != plan {
		c.plan = strings.Clone(plan)
	}
	if c.stale(now) {
		c.n = 0
	}
	c.n, c.last, c.limit, c.bannedUntil, c.reset = c.n+1, now, usage.Limit, now.Add(usage.BannedFor), false
}

// makeRoom takes one from every count of a full tally. It reports whether it also dropped idle keys, whose
// place a new key may have at once.
func (t tally) makeRoom(now time.Time) bool {
	idle := make([]string, 0, trackedClients)
	for key, c := range t {
		if c.n--; c.n == 0 {
			delete(t, key)
		} else if now.Sub(c.last) > present {
			idle = append(idle, key)
		}
	}
	if len(idle) <= trackedClients/2 {
		return false
	}
	slices.SortFunc(idle, func(a, b string) int { return cmp.Compare(t[b].n, t[a].n) })
	for _, key := range idle[trackedClients/2:] {
		delete(t, key)
	}
	return true
}

func (c *count) stale(now time.Time) bool {
	return now.Sub(c.last) > forgetAfter && now.After(c.bannedUntil)
}
