package conformance

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/core"
)

// An eventLog is what a limiter has told Observe.
type eventLog struct {
	mu     sync.Mutex
	events []core.Event
}

// observed is configure, for a limiter whose events are wanted.
func (s *subject) observed(cfg core.Config) *eventLog {
	log := new(eventLog)
	cfg.Observe = func(e core.Event) {
		log.mu.Lock()
		defer log.mu.Unlock()
		log.events = append(log.events, e)
	}
	s.configure(cfg)
	return log
}

func (log *eventLog) of(kind core.EventKind) []core.Event {
	log.mu.Lock()
	defer log.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(log.events), func(e core.Event) bool { return e.Kind != kind })
}

// earnsBan uses up a limit of 1, and checks the ban that the next request starts.
func (s *subject) earnsBan(want time.Duration) {
	s.Helper()
	s.passes(1, 1)
	refusal := s.refusal(s.Context(), 1)
	equal(s, "the ban and the retry time", [2]time.Duration{refusal.BannedFor, refusal.RetryAfter}, [2]time.Duration{want, want})
}

var banCases = map[string]func(*subject){
	"a ban doubles up to the longest, and is forgotten after that long": func(s *subject) {
		log := s.observed(core.Config{Policy: core.Policy{core.PerSecond(1).Ban(time.Minute, 5*time.Minute)}})
		for _, minutes := range []time.Duration{1, 2, 4, 5, 5} {
			s.earnsBan(minutes * time.Minute)
			time.Sleep(minutes*time.Minute + 5*time.Minute - time.Second)
		}
		time.Sleep(time.Second)
		s.earnsBan(time.Minute)
		equal(s, "the bans observed and counted", [2]int{len(log.of(core.Banned)), int(s.Stats().Bans)}, [2]int{6, 6})
		second := log.of(core.Banned)[1]
		equal(s, "an event's key, context and ban", [3]any{second.Key, second.Context, second.Usage.BannedFor}, [3]any{key, s.Context(), 2 * time.Minute})
	},
	"during a ban nothing is charged, and nothing extends it": func(s *subject) {
		s.with(core.PerSecond(1).Ban(time.Minute, time.Hour), core.FixedWindow(9, time.Hour))
		s.earnsBan(time.Minute)
		s.at(59 * time.Second)
		s.passes(0, 20)
		s.refusedFor(time.Second, 1)
		s.remain(0, 8)
		u := s.usage()
		equal(s, "the usage", u, core.Usage{
			Name: u.Name, Limit: u.Limit, Exceeded: true, Wait: time.Second, BannedFor: time.Second, ResetAfter: time.Second, RefillAfter: time.Second,
		})
		equal(s, "another key passes", s.Allow(s.Context(), "other"), true)
		s.at(time.Minute)
		s.passes(1, 1)
	},
	"the retry time is the limit's if that is later": func(s *subject) {
		s.with(core.SlidingWindow(2, 15*time.Minute).Ban(time.Minute, day))
		s.passes(2, 3) // Allow starts a ban too
		equal(s, "the ban", s.usage().BannedFor, time.Minute)
		s.refusedFor(15*time.Minute, 1)
		s.at(15 * time.Minute)
		s.passes(2, 2)
	},
	"only its own limit starts a ban, and Peek never does": func(s *subject) {
		s.with(core.PerHour(2).Ban(day, day), core.PerSecond(1))
		s.passes(1, 9)
		s.at(time.Second)
		s.passes(1, 1)
		equal(s, "exceeded", s.usage().Exceeded, true)
		equal(s, "the ban", s.usage().BannedFor, 0)
	},
	"Reset lifts a ban and its history": func(s *subject) {
		s.with(core.PerSecond(1).Ban(time.Minute, day))
		s.earnsBan(time.Minute)
		s.at(time.Minute)
		s.earnsBan(2 * time.Minute)
		s.reset()
		s.earnsBan(time.Minute)
	},
	"a ban holds under every plan and through new numbers": func(s *subject) {
		s.configure(core.Config{Policy: core.Policy{core.PerSecond(1).Ban(time.Minute, time.Hour)}, Plans: core.Plans{"staff": {core.Unlimited()}}})
		s.earnsBan(time.Minute)
		s.turns(s.arriveWith(s.Context(), 1, core.Request{Key: key, Plan: "staff"}), refused)
		equal(s, "the ban under a request's policy", s.usage(core.PerHour(99)).BannedFor, time.Minute)
		s.update(core.PerSecond(1).Ban(time.Second, day))
		s.refusedFor(time.Minute, 1)
		s.update(core.PerMinute(1))
		s.passes(1, 1)
	},
	"of many callers at once, one starts the ban": func(s *subject) {
		log := s.observed(core.Config{Policy: core.Policy{core.PerHour(5).Ban(day, 9*day)}})
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() { s.allowed(1) })
		}
		wg.Wait()
		equal(s, "the bans", len(log.of(core.Banned)), 1)
		s.refusedFor(day, 1)
	},
	"valid parallel logins start no ban, and wrong ones start one": func(s *subject) {
		for _, policy := range loginPolicies {
			policy = slices.Clone(policy)
			policy[0] = policy[0].Ban(time.Hour, day)
			log := s.observed(core.Config{Policy: policy})
			equal(s, policy.String()+": successes", s.logins(0), 40)
			equal(s, "the bans", len(log.of(core.Banned)), 0)
			equal(s, policy.String()+": failures", s.logins(1), 5)
			equal(s, "the bans", len(log.of(core.Banned)), 1)
			s.reset()
		}
	},
	"unsettled charges start no ban, whatever refuses": func(s *subject) {
		for _, policy := range []core.Policy{{core.PerHour(1).Ban(day, day)}, {core.PerHour(1).Ban(day, day), core.Semaphore(1)}} {
			s.with(policy...)
			callers := s.arriveWith(s.Context(), 2, login)
			<-callers[1].done
			settle(&callers[0].permit, 0)
			equal(s, "the second was refused", callers[1].err != nil, true)
			equal(s, policy.String()+": the ban", s.usage().BannedFor, 0)
		}
	},
	"a caller that can wait starts no ban, and a full queue does": func(s *subject) {
		for _, limit := range []core.Limit{core.PerSecond(1).Queue(1), core.LeakyBucket(1, time.Second)} {
			s.with(limit.Ban(time.Hour, time.Hour))
			s.start = time.Now()
			early := s.arrive(s.Context(), 2)
			equal(s, "the ban", s.usage().BannedFor, 0)
			s.refusedFor(time.Hour, 1)
			s.refusedFor(time.Hour, 1)
			s.turns(early, 0, time.Second)
			s.reset()
		}
	},
	"a shadow reports its bans and enforces none": func(s *subject) {
		log := s.observed(core.Config{Policy: core.Policy{core.PerSecond(1).Ban(time.Minute, day).Shadow(), core.PerHour(99)}})
		s.passes(3, 3)
		s.at(30 * time.Second)
		settle(s.acquire(1), 2)
		equal(s, "the shadow refusals", len(log.of(core.ShadowRefused)), 3)
		equal(s, "what the shadow was charged during its ban", s.usage().Used, 0)
		s.at(time.Minute)
		s.passes(2, 2)
		bans := log.of(core.Banned)
		equal(s, "the bans", [3]any{len(bans), bans[1].Usage.BannedFor, bans[1].Usage.Limit.IsShadow()}, [3]any{2, 2 * time.Minute, true})
		equal(s, "the bans counted", s.Stats().Bans, 0)
	},
	"valid parallel logins start no shadow ban": func(s *subject) {
		log := s.observed(core.Config{Policy: core.Policy{core.PerHour(5).Ban(day, day).Shadow()}})
		equal(s, "successes", s.logins(0), 40)
		equal(s, "the bans", len(log.of(core.Banned)), 0)
	},
	"a ban outlasts a flood of keys, banned ones too": func(s *subject) {
		s.configure(core.Config{Policy: core.Policy{core.PerMinute(1).Ban(time.Hour, day)}, MaxKeys: 50})
		s.earnsBan(time.Hour)
		s.at(time.Second)
		for i := range 300 {
			for range 1 + i%2 {
				s.Allow(s.Context(), strconv.Itoa(i))
			}
		}
		s.refusedFor(time.Hour-time.Second, 1)
	},
}
