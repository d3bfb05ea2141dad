package conformance

import (
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/core"
)

// warnedAt checks what had been used at each warning.
func (s *subject) warnedAt(log *eventLog, want ...int) {
	s.Helper()
	var got []int
	for _, e := range log.of(core.Warning) {
		got = append(got, e.Usage.Used)
		equal(s, "a warning's key and context", [2]any{e.Key, e.Context}, [2]any{key, s.Context()})
	}
	equal(s, "the usage at each warning", fmt.Sprint(got), fmt.Sprint(want))
	equal(s, "the warnings counted", int(s.Stats().Warnings), len(want))
}

var warningCases = map[string]func(*subject){
	"one warning for each crossing, whatever charges": func(s *subject) {
		for _, limit := range quotas(100) {
			log := s.observed(core.Config{Policy: core.Policy{limit.WarnAt(0.07)}})
			s.passes(6, 6)
			equal(s, "what a refusal shows as used", s.refusal(s.Context(), 99).Used, 6)
			s.warnedAt(log)
			s.passes(3, 3)
			s.adjust(1)
			s.adjust(-3) // back onto the share, which is no crossing
			s.warnedAt(log, 7)
			s.adjust(-5)
			s.adjust(200)
			s.reset()
			settle(s.acquire(1), 30)
			settle(s.acquire(1), 30)
			s.warnedAt(log, 7, 202, 30)
			time.Sleep(31 * day)
			s.acquire(8)
			s.warnedAt(log, 7, 202, 30, 8)
		}
	},
	"of many charges at once, one warns": func(s *subject) {
		for _, charge := range []func(){func() { s.allowed(2) }, func() { s.adjust(2) }, func() { settle(s.acquire(1), 2) }} {
			log := s.observed(core.Config{Policy: core.Policy{core.Monthly(200, time.UTC).WarnAt(0.5)}})
			var wg sync.WaitGroup
			for range 90 {
				wg.Go(charge)
			}
			wg.Wait()
			equal(s, "the warnings", len(log.of(core.Warning)), 1)
			s.reset()
		}
	},
	"a caller that waited warns of both its charges": func(s *subject) {
		log := s.observed(core.Config{Policy: core.Policy{core.FixedWindow(1, time.Second).Queue(1).WarnAt(1), core.FixedWindow(4, day).WarnAt(0.5)}})
		s.turns(s.arrive(s.Context(), 2), 0, time.Second)
		s.warnedAt(log, 1, 1, 2)
	},
	"a shadow warns only of what it was charged": func(s *subject) {
		log := s.observed(core.Config{Policy: core.Policy{core.FixedWindow(2, day).WarnAt(1).Shadow()}})
		s.passes(4, 4)
		settle(s.acquire(1), 5)
		s.warnedAt(log, 2)
	},
}
