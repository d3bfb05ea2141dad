package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/ops/internal/roster"
)

const maxRelatedKeys = 10 // of one limiter

// An answer is what every limiter and shedder has to say about the text of a search.
type answer struct {
	Text string
	Time time.Time

	Readings []reading       // those that have something to show, the worst first
	Unused   []reading       // those with no usage recorded
	Blocked  []reading       // rules that refuse whatever they match
	Shed     []refusedClient // its refusals by shedders

	// These name what the search could not settle.
	ByAddress  []string // limiters that count by address, when the text is none
	ByParts    []string // limiters whose keys have several parts, when the text has one
	Overloaded []string // shedders that are refusing somebody now
	Similar    []string // refused keys that differ from the text only in letter case
}

func (h *handler) search(ctx context.Context, text string) *answer {
	ctx, cancel := context.WithTimeout(ctx, termsTimeout)
	defer cancel()
	a := &answer{Text: text, Time: time.Now()}
	limiters := h.roster.Limiters()
	var named []refusedClient
	for _, c := range h.refusedClients(limiters) {
		switch {
		case c.Shortened:
		case names(text, c.client) && c.Shed:
			a.Shed = append(a.Shed, c)
		case names(text, c.client):
			named = append(named, c)
		case strings.EqualFold(c.Key, strings.TrimSpace(text)) && !slices.Contains(a.Similar, c.Key):
			a.Similar = append(a.Similar, c.Key)
		}
	}
	for _, l := range limiters {
		h.searchLimiter(ctx, a, l.Name, l.Part, named)
	}
	slices.SortStableFunc(a.Readings, func(a, b reading) int {
		return cmp.Or(cmp.Compare(b.certain(), a.certain()), cmp.Compare(b.possible(), a.possible()))
	})
	for _, s := range h.roster.Shedders {
		if now := h.history.traffic(readShedder(s.Part)).Now; now.Refused+now.Troubled > 0 {
			a.Overloaded = append(a.Overloaded, s.Name)
		}
	}
	return a
}

// searchLimiter adds one limiter to the answer. named are the refused clients that the text names.
func (h *handler) searchLimiter(ctx context.Context, a *answer, name string, l roster.Limiter, named []refusedClient) {
	keys := keysFor(a.Text, l)
	// A limiter keeps only hashes, so a key that merely contains the text is found only if it has been refused.
	for _, c := range named {
		if c.Limiter == l.Limiter.Name() && len(keys) < maxRelatedKeys && !slices.Contains(keys, c.limiterKey) {
			keys = append(keys, c.limiterKey)
		}
	}
	if isBlocked(l.Limiter) {
		r := h.read(ctx, name, l, cmp.Or(keys...), named)
		if slices.ContainsFunc(r.Rules, func(rule ruleStatus) bool { return rule.Scope == "" }) || r.refusedNow() {
			a.Readings = append(a.Readings, r)
		} else {
			a.Blocked = append(a.Blocked, r)
		}
		return
	}
	if len(keys) == 0 {
		a.ByAddress = append(a.ByAddress, name)
		return
	}
	inParts := strings.Contains(l.KeyedBy, ",") && !strings.Contains(a.Text, "|")
	if inParts {
		a.ByParts = append(a.ByParts, name+" ("+strings.ReplaceAll(l.KeyedBy, ", ", "|")+")")
	}
	var unused []reading
	for i, key := range keys {
		r := h.read(ctx, name, l, key, named)
		if r.Last != nil && r.Last.Banned() && !r.Banned() && r.Err == nil && !r.Local() && !r.Incomplete {
			h.refusals.noteReset(l.Limiter.Name(), key) // the program or another process has lifted the ban
			r.Last.Now = false
		}
		if r.recorded() || r.Last != nil || i == 0 && (r.Err != nil || r.certain() == refused) {
			a.Readings = append(a.Readings, r)
		} else {
			unused = append(unused, r)
		}
	}
	if len(unused) == len(keys) && !inParts {
		a.Unused = append(a.Unused, unused[0])
	}
}

// Resettable returns the readings that "Reset all" clears. A key that everyone shares is not the client's to clear.
func (a *answer) Resettable() []reading {
	return slices.DeleteFunc(slices.Clone(a.Readings), func(r reading) bool { return !r.Resettable() || r.Everyone || r.Local() })
}
