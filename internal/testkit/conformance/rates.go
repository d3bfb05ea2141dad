package conformance

import (
	"math"
	"strings"
	"time"
	_ "time/tzdata" // the cases need zones on any machine

	"github.com/sluice/sluice/core"
)

const (
	ms   = time.Millisecond
	day  = 24 * time.Hour
	year = 365 * day
)

var rateCases = map[string]func(*subject){
	"a bucket refills at its rate": func(s *subject) {
		s.with(core.PerSecond(1).Burst(10))
		s.passes(10, 100)
		s.at(9 * time.Second)
		s.passes(9, 100)
	},
	"a rate below one a second": func(s *subject) {
		s.with(core.TokenBucket(1, 2*time.Second))
		for i, want := range []int{1, 0, 1} {
			s.at(time.Duration(i) * time.Second)
			s.passes(want, 1)
		}
	},
	"hammering gains nothing and thirds do not drift": func(s *subject) {
		s.with(core.PerSecond(3))
		total := 0
		for t := time.Duration(0); t <= 10*time.Second; t += 50 * ms {
			s.at(t)
			total += s.allowed(3)
		}
		equal(s, "the number admitted", total, 33)
	},
	"a bucket has no edge at the second": func(s *subject) {
		s.with(core.PerSecond(5))
		s.at(1900 * ms)
		s.passes(5, 5)
		s.at(2000 * ms)
		s.passes(0, 5)
	},
	"one a year": func(s *subject) {
		s.with(core.TokenBucket(1, year))
		s.passes(1, 2)
		s.at(year - s.tick)
		s.refusedFor(s.tick, 1)
		s.at(year)
		s.passes(1, 2)
	},
	"a billion a second": func(s *subject) {
		s.with(core.PerSecond(1e9))
		s.acquire(1e9)
		s.at(7 * time.Microsecond)
		s.remain(7000)
	},
	"quotas of 1e12 are exact": func(s *subject) {
		const n = min(1e12, math.MaxInt)
		s.with(core.TokenBucket(n-1, year), core.FixedWindow(n, year), core.SlidingWindow(n, year))
		s.acquire(n - 3)
		s.remain(2, 3, 3)
		s.passes(2, 4)
	},
	"a fixed window opens at the first request": func(s *subject) {
		s.with(core.FixedWindow(2, time.Minute))
		s.at(50 * time.Second)
		s.passes(1, 1)
		s.at(100 * time.Second)
		s.passes(1, 3)
		s.refusedFor(10*time.Second, 1)
		s.at(110 * time.Second)
		s.passes(2, 3)
	},
	"an aligned window ends on the local hour": func(s *subject) {
		s.with(core.FixedWindow(1, time.Hour).Aligned(s.zone("Asia/Kolkata")))
		s.passes(1, 2)
		s.refusedFor(30*time.Minute, 1)
	},
	"aligned windows follow the calendar": func(s *subject) {
		for _, c := range []struct {
			zone, now string
			per, left time.Duration
		}{
			{"UTC", "2000-01-05T12:00:00Z", 7 * day, 4*day + 12*time.Hour}, // to Monday
			{"America/New_York", "2000-04-02T00:00:00-05:00", day, 23 * time.Hour},
			{"America/Sao_Paulo", "2000-10-07T12:00:00-03:00", day, 12 * time.Hour}, // midnight is skipped
			{"America/New_York", "2000-10-29T00:00:00-04:00", day, 25 * time.Hour},
			{"America/Sao_Paulo", "2001-02-17T12:00:00-02:00", day, 13 * time.Hour}, // midnight is put off
			{"America/New_York", "2001-10-28T01:30:00-04:00", time.Hour, 30 * time.Minute},
			{"Europe/Paris", "2040-12-31T12:00:00+01:00", day, 12 * time.Hour}, // past the zone's table, in a leap year
		} {
			now, _ := time.Parse(time.RFC3339, c.now)
			time.Sleep(time.Until(now))
			s.with(core.FixedWindow(1, c.per).Aligned(s.zone(c.zone)))
			s.passes(1, 1)
			s.refusedFor(c.left, 1)
		}
	},
	"a small sliding window is exact": func(s *subject) {
		s.with(core.SlidingWindow(3, time.Minute))
		s.passes(1, 1)
		s.at(time.Second)
		s.passes(2, 3)
		s.refusedFor(59*time.Second, 1)
		s.refusedFor(60*time.Second, 2)
		s.at(time.Minute)
		s.passes(1, 3)
	},
	"a large sliding window is never generous and barely early": func(s *subject) {
		const n, per = 100, 3 * time.Second
		s.with(core.SlidingWindow(n, per))
		var admitted []time.Duration
		for t := time.Duration(0); t < 3*per; t += 17 * ms {
			s.at(t)
			ok := s.allowed(1) == 1
			since := per * 2
			if len(admitted) >= n {
				since = t - admitted[len(admitted)-n]
			}
			if ok && since < per || !ok && since >= per+per/30 {
				s.Fatalf("at %v: admitted is %v, %v after the %dth last", t, ok, since, n)
			}
			if ok {
				admitted = append(admitted, t)
			}
		}
	},
	"refused before RetryAfter, admitted at it": func(s *subject) {
		for _, l := range []core.Limit{
			core.TokenBucket(7, time.Second), core.FixedWindow(7, time.Second), core.SlidingWindow(7, time.Second),
			core.SlidingWindow(70, time.Second), core.LeakyBucket(7, time.Second).Queue(0),
		} {
			time.Sleep(time.Minute)
			s.with(l)
			s.acquire(l.Capacity())
			time.Sleep(13 * ms)
			wait := (s.refusal(s.Context(), 1).RetryAfter + s.tick - 1).Truncate(s.tick)
			time.Sleep(wait - s.tick)
			s.passes(0, 1)
			time.Sleep(s.tick)
			s.passes(1, 1)
		}
	},
	"keys are apart, whatever is in them": func(s *subject) {
		s.with(core.PerHour(1))
		huge := strings.Repeat("x", 1<<20)
		for _, want := range []bool{true, false} {
			for _, k := range []string{"", "a", "A", "a\x00", "{a}", "a b\r\n", huge + "1", huge + "2"} {
				equal(s, "Allow", s.Allow(s.Context(), k), want)
			}
		}
	},
}

func (s *subject) zone(name string) *time.Location {
	loc, err := time.LoadLocation(name)
	if err != nil {
		s.Fatal(err)
	}
	return loc
}
