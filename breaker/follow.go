package breaker

// With FollowLimits, each limit that the upstream announces goes round this cycle:
//
//	              all that remained is sent              the reset comes
//	calls pass ─────────────────────────────► calls wait ───────────────► a scout goes
//	     ▲                                        ▲        nothing remains     │  │
//	     │                                        └────────────────────────────┘  │
//	     └────────────────────────────────────────────────────────────────────────┘
//	                            its answer says that more remain
//
// A reset promises only that one more call is allowed, so a single call, the scout, finds out how many
// are. An upstream's first call is a scout too.

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// scoutPatience is how long calls wait for the scouts' answer. Then twice as many scouts go, so that
	// a slow upstream is not held to one call at a time.
	scoutPatience = time.Second

	// blindHold is how long calls wait after a 429 that does not say how long.
	blindHold = time.Second

	// A reset further off than longestReset is taken for a mistake, and callers are not told of it.
	longestReset = 32 * 24 * time.Hour

	// holdName names the allowance that stands for Retry-After, and for all limits before the first answer.
	holdName = "Retry-After"
)

// A follower keeps the calls of one circuit within the limits that its upstream announces.
type follower struct {
	maxWait time.Duration
	front   chan struct{} // held by the first waiting call; the others wait for it, in order
	changed chan struct{} // wakes the first waiting call

	mu         sync.Mutex
	allowances []allowance
	sent       int64 // calls that have been given a turn
	finished   int64 // those of them that have got headers or an error
	waiting    int

	postponed   chan struct{} // closed to wake all waiting calls, when their wait has grown
	postponedTo time.Time     // the reset that they were last woken for

	scouts      int       // under way
	scoutLimit  int       // how many may be
	scoutsUntil time.Time // when scoutLimit doubles
}

// A turn is a follower's permission to send one call. The zero turn is
// that of a call without FollowLimits.
type turn struct {
	follower *follower
	finished int64 // the follower's count when the turn was given
	given    time.Time
	isScout  bool
}

func newFollower(maxWait time.Duration) *follower {
	return &follower{
		maxWait:    maxWait,
		front:      make(chan struct{}, 1),
		changed:    make(chan struct{}, 1),
		postponed:  make(chan struct{}),
		allowances: []allowance{{name: holdName}},
	}
}

// await returns a turn once the upstream's limits allow a call. It refuses at once if they will not
// before the context's deadline, or within maxWait.
func (f *follower) await(ctx context.Context) (turn, error) {
	now := time.Now()
	latest, patience := now.Add(f.maxWait), f.maxWait+scoutPatience
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(latest) {
		// A wait of unknown length ends a little early, so that Fallback has some time left.
		latest, patience = deadline.Add(-1), deadline.Sub(now)/10*9
	}

	f.mu.Lock()
	taken, retryAt, err := f.take(now, latest, f.waiting == 0)
	if taken.follower != nil || err != nil {
		f.mu.Unlock()
		return taken, err
	}
	f.waiting++
	postponed := f.postponed
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.waiting--
	}()

	// A call that has been promised a reset in time must not give up before it.
	giveUp := time.NewTimer(max(patience, min(retryAt.Sub(now)+latest.Sub(retryAt)/2, latest.Sub(now))))
	defer giveUp.Stop()
	// Only the call at the front is woken by each answer and by the time.
	front, changed, due := f.front, (<-chan struct{})(nil), (<-chan time.Time)(nil)
	for {
		select {
		case front <- struct{}{}:
			defer func() { <-f.front }()
			front, changed = nil, f.changed
		case <-postponed:
		case <-changed:
		case <-due:
		case <-giveUp.C:
			return turn{}, newLimitedError(upstreamLimit, max(time.Until(retryAt), scoutPatience))
		case <-ctx.Done():
			return turn{}, context.Cause(ctx)
		}
		f.mu.Lock()
		taken, retryAt, err = f.take(time.Now(), latest, front == nil)
		postponed = f.postponed
		f.mu.Unlock()
		if taken.follower != nil || err != nil {
			return taken, err
		}
		if front == nil {
			due = time.After(time.Until(retryAt))
		}
	}
}

// take gives a turn, or the time at which to ask again, or a refusal if that time is after latest.
// Only the first in line can get a turn. The lock must be held.
func (f *follower) take(now, latest time.Time, isFirst bool) (_ turn, retryAt time.Time, _ error) {
	resetAt, scoutAt := f.exhaustedUntil(now)
	if now.Before(scoutAt) {
		f.postpone(resetAt, now)
		if !resetAt.After(latest) {
			return turn{}, scoutAt, nil
		}
		if resetAt.Sub(now) > longestReset {
			resetAt = scoutAt
		}
		return turn{}, scoutAt, newLimitedError(upstreamLimit, resetAt.Sub(now))
	}
	if !isFirst {
		return turn{}, now, nil
	}
	isScout := slices.ContainsFunc(f.allowances, f.isExhausted)
	if isScout {
		switch {
		case f.scouts == 0:
			f.scoutLimit, f.scoutsUntil = 1, now.Add(scoutPatience)
		case f.scouts < f.scoutLimit:
		case now.Before(f.scoutsUntil):
			return turn{}, f.scoutsUntil, nil
		default:
			f.scoutLimit, f.scoutsUntil = 2*f.scouts, now.Add(scoutPatience)
		}
		f.scouts++
	}
	f.sent++
	return turn{f, f.finished, now, isScout}, now, nil
}

func (f *follower) isExhausted(a allowance) bool { return f.sent >= a.ceiling }

// postpone wakes all waiting calls if their reset has moved well back, so that those that cannot wait
// so long are refused at once. Waking them for every small step would cost more than it saves. The
// lock must be held.
func (f *follower) postpone(resetAt, now time.Time) {
	if f.waiting > 1 && resetAt.Sub(now) > scoutPatience/2 && resetAt.Sub(f.postponedTo).Abs() > scoutPatience/2 {
		close(f.postponed)
		f.postponed, f.postponedTo = make(chan struct{}), resetAt
	}
}

// exhaustedUntil returns the latest times among the allowances that hold calls back. The lock must be held.
func (f *follower) exhaustedUntil(now time.Time) (resetAt, scoutAt time.Time) {
	for _, a := range f.allowances {
		if f.isExhausted(a) && now.Before(a.scoutAt(f.maxWait)) {
			resetAt, scoutAt = maxTime(resetAt, a.resetAt), maxTime(scoutAt, a.scoutAt(f.maxWait))
		}
	}
	return resetAt, scoutAt
}

// isHolding reports whether calls are being held back, which forgetting the circuit would end.
func (f *follower) isHolding(now time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, scoutAt := f.exhaustedUntil(now)
	return f.waiting > 0 || now.Before(scoutAt)
}

func maxTime(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// giveBack ends a turn whose call was not sent.
func (t turn) giveBack() {
	if f := t.follower; f != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.sent--
		t.end()
	}
}

// finish ends a turn whose call was sent, and learns from its response, which is nil after an error.
func (t turn) finish(resp *http.Response) {
	f := t.follower
	now := time.Now()
	var announced []announcement
	if resp != nil {
		announced = withHold(announcements(resp.Header, now), resp, now)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.finished++
	t.end()
	if resp == nil {
		return
	}
	// A limit that is past its reset, and that the upstream no longer mentions, is gone. A server
	// error does not show that, since it may come from a proxy in between.
	f.allowances = slices.DeleteFunc(f.allowances, func(a allowance) bool {
		return resp.StatusCode < 500 && !now.Before(a.scoutAt(f.maxWait)) &&
			!slices.ContainsFunc(announced, func(b announcement) bool { return a.name == b.name })
	})
	for _, limit := range announced {
		f.learn(limit, t, resp.StatusCode == http.StatusTooManyRequests, now)
	}
}

// end wakes the first waiting call, since what it waits for may have changed. The lock must be held.
func (t turn) end() {
	if t.isScout {
		t.follower.scouts--
	}
	select {
	case t.follower.changed <- struct{}{}:
	default:
	}
}

// withHold adds the wait that a 429 or a 503 asks for to its announcements, as a limit with nothing
// remaining. That wait overrules their resets, which may be the time until a limit is full again.
func withHold(announced []announcement, resp *http.Response, now time.Time) []announcement {
	throttled := resp.StatusCode == http.StatusTooManyRequests
	if !throttled && resp.StatusCode != http.StatusServiceUnavailable {
		return announced
	}
	wait, asked := retryAfter(resp.Header, now)
	explained := false
	for i := range announced {
		if limit := &announced[i]; limit.remaining == 0 {
			if asked {
				limit.reset = wait
			}
			explained = explained || limit.reset > 0
		}
	}
	switch {
	case asked:
		return append(announced, announcement{name: holdName, reset: wait})
	case throttled && !explained:
		return append(announced, announcement{name: holdName, reset: blindHold})
	}
	return announced
}

// learn brings one allowance up to date with the answer to a turn. The lock must be held.
func (f *follower) learn(limit announcement, t turn, refused bool, now time.Time) {
	i := slices.IndexFunc(f.allowances, func(a allowance) bool { return a.name == limit.name })
	if i < 0 {
		if i = len(f.allowances); i >= maxAnnounced && limit.name != holdName {
			return
		}
		f.allowances = append(f.allowances, allowance{name: strings.Clone(limit.name)})
	}
	if a := &f.allowances[i]; refused && limit.remaining == 0 || limit.name == holdName {
		a.hold(limit, t, f.sent, now)
	} else {
		a.update(limit, t, f.sent, f.finished, now)
	}
}
