package overloadsim_test

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	sim "github.com/sluice/sluice/internal/testkit/overloadsim"
)

const mostSeeds = 3

// budget is how many requests a scenario's seeds may take in all.
func budget() float64 {
	info, _ := debug.ReadBuildInfo()
	if testing.Short() || slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 60_000
	}
	return 400_000
}

func requests(s sim.Scenario) (n float64) {
	for _, p := range s.Phases {
		length := cmp.Or(p.Length, time.Minute)
		n += p.Rate * length.Seconds()
		if p.Burst > 0 {
			n += float64(p.Burst) * float64(length/p.Every)
		}
	}
	return n
}

// eachSeed plays the scenario behind a Shedder, with as many seeds as the budget allows, and shows the
// other seeds as skipped. Without the race detector or -short it plays at least one.
func eachSeed(t *testing.T, s sim.Scenario, check func(*testing.T, sim.Result)) {
	seeds := uint64(budget() / requests(s))
	if budget() > 100_000 || s.Name == sim.SlowDatabase().Name || s.Name == sim.Priorities().Name {
		seeds = max(seeds, 1)
	}
	for seed := range uint64(mostSeeds) {
		t.Run(fmt.Sprint(s.Name, "/", seed+1), func(t *testing.T) {
			if seed >= seeds {
				t.Skipf("a seed takes %.0f requests, and the scenario's budget is %.0f", requests(s), budget())
			}
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { check(t, s.Run(seed+1, sim.Shedder)) })
		})
	}
}

func TestShedderReachesItsGoals(t *testing.T) {
	for _, s := range slices.Concat(sim.Standard(), sim.Harmless(), sim.Harsh()) {
		if len(s.Phases) > 3 && requests(s) > budget() { // the benchmark plays all ten minutes
			t.Run(s.Name+"/in full", func(t *testing.T) { t.Skip("over the budget, so it is cut to its first two phases") })
			s.Phases, s.Judged = s.Phases[:2], 1
		}
		eachSeed(t, s, func(t *testing.T, r sim.Result) {
			if got := r.Phases[s.Judged]; !s.Reached(got.Goodput, got.P99) {
				t.Errorf("goodput %.4f and p99 %.2f, want %v and %v", got.Goodput, got.P99, s.Goodput, s.P99)
			}
			if before, after := r.Phases[0], r.Phases[len(r.Phases)-1]; s.Disturbed() && (before.Refused > 0.001 || after.Goodput < 0.95) {
				t.Errorf("refused %.4f before, and goodput is %.4f after", before.Refused, after.Goodput)
			}
		})
	}
}

func TestLowPriorityGoesFirstAndHighLast(t *testing.T) {
	eachSeed(t, sim.Priorities(), func(t *testing.T, r sim.Result) {
		if served := r.Phases[1].Served; served[2] < 0.99 || served[1] < 0.95 || served[0] > 0.2 {
			t.Errorf("served %.3f of low, normal and high", served)
		}
	})
}

func TestTheSlowDatabaseBuriesAnUnprotectedService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := sim.SlowDatabase().Run(1, sim.Unprotected).Phases
		if p[0].Goodput < 0.999 || p[0].P99 > 1.05 || p[1].Goodput > 0.03 || p[2].Goodput > 0.01 {
			t.Errorf("the phases are %+v", p)
		}
	})
}

func TestQuickAnswersDoNotPassForNormalInAMostlySlowService(t *testing.T) {
	eachSeed(t, sim.Scenario{
		Name:     "two in five are quick",
		Routes:   []sim.Route{{Share: 0.4, Time: 4 * time.Millisecond}, {Share: 0.6, Time: 6 * time.Second}},
		Phases:   []sim.Phase{{Workers: 10_000, Rate: 300}},
		Patience: time.Minute,
	}, func(t *testing.T, r sim.Result) {
		if got := r.Phases[0].Refused; got > 0.001 {
			t.Errorf("refused %.4f", got)
		}
	})
}

func TestCacheHitsDoNotHideASlowDatabase(t *testing.T) {
	healthy := sim.Phase{Length: 5 * time.Second, Workers: 10, Rate: 450}
	eachSeed(t, sim.Scenario{
		Name:   "half are cache hits",
		Routes: []sim.Route{{Share: 0.5, Time: 30 * time.Millisecond}, {Share: 0.5, Time: 2 * time.Millisecond, Outside: true}},
		Phases: []sim.Phase{healthy, {Workers: 10, Rate: 450, Slowdown: 5}},
	}, func(t *testing.T, r sim.Result) {
		if got := r.Phases[1].Goodput; got < 0.8 {
			t.Errorf("goodput is %.4f", got)
		}
	})
}
