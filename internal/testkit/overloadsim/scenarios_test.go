package overloadsim_test

import (
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	sim "github.com/sluice/sluice/internal/testkit/overloadsim"
)

// hurried is true under the race detector, which makes a run ten times slower, and with -short.
func hurried() bool {
	info, _ := debug.ReadBuildInfo()
	return testing.Short() || slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func play(t *testing.T, s sim.Scenario, seed uint64, server sim.Server) (r sim.Result) {
	synctest.Test(t, func(*testing.T) { r = s.Run(seed, server) })
	return r
}

// reachGoals plays each scenario as a subtest. The scheduler makes runs of one seed differ, so a
// scenario whose first seed misses its goal passes if most of the next seven reach it. The benchmarks
// report the worst of five.
func reachGoals(t *testing.T, server sim.Server, scenarios ...sim.Scenario) {
	for _, s := range scenarios {
		t.Run(s.Name, func(t *testing.T) {
			if hurried() && max(s.Rate, s.Trouble.Rate) > 400 {
				t.Skip("too many requests for -race or -short")
			}
			t.Parallel()
			s.Lead = min(s.Lead, 20*time.Second)
			misses := func(seed uint64) []string {
				return s.Misses(play(t, s, seed, server), sync.OnceValue(func() sim.Result { return play(t, s, seed, sim.Unprotected) }))
			}
			first := misses(1)
			if len(first) == 0 {
				return
			}
			var more [][]string
			for seed := range uint64(7) {
				if missed := misses(2 + seed); len(missed) > 0 {
					more = append(more, missed)
				}
			}
			if len(more) > 3 {
				t.Errorf("seed 1: %q; of the next seven: %q", first, more)
			}
		})
	}
}

func TestStandardScenarios(t *testing.T)   { reachGoals(t, sim.NetHTTP, sim.Standard()...) }
func TestSeveralRoutes(t *testing.T)       { reachGoals(t, sim.NetHTTP, sim.Mixed()...) }
func TestHandlersAndClients(t *testing.T)  { reachGoals(t, sim.NetHTTP, sim.Clients()...) }
func TestDoingNoHarm(t *testing.T)         { reachGoals(t, sim.NetHTTP, sim.Harmless()...) }
func TestOtherOverloads(t *testing.T)      { reachGoals(t, sim.NetHTTP, sim.Harsh()...) }
func TestMixedWorkInOneRoute(t *testing.T) { reachGoals(t, sim.OneRoute, sim.OneRouteMixed()...) }

// These scenarios fail unless the middleware tells the Shedder of routes, failures, clients and priorities.
func TestEveryFramework(t *testing.T) {
	scenarios := slices.DeleteFunc(slices.Concat(sim.Mixed(), sim.Clients()), func(s sim.Scenario) bool {
		return !slices.Contains([]string{"30% cached", "handlers time out after 300 ms", "one client floods", "priorities"}, s.Name)
	})
	if len(scenarios) != 4 {
		t.Fatalf("found %d of the scenarios", len(scenarios))
	}
	for name, server := range sim.Frameworks {
		t.Run(name, func(t *testing.T) { reachGoals(t, server, scenarios...) })
	}
}

func TestGeneratedServicesGainAndNoneLosesMuch(t *testing.T) {
	if hurried() {
		t.Skip("too many requests for -race or -short")
	}
	t.Parallel()
	const services = 36
	var gain float64
	for number := range uint64(services) {
		s := sim.Generate(number)
		more := play(t, s, 1, sim.NetHTTP).Served[sim.All] - play(t, s, 1, sim.Unprotected).Served[sim.All]
		if gain += more / services; more < -0.1 {
			t.Errorf("%s: %.1f points fewer are served", s.Name, -100*more)
		}
	}
	if gain < 0.05 {
		t.Errorf("on average %.1f points more are served", 100*gain)
	}
}

// The goals mean something only if the simulated pools fail as real ones do.
func TestWhichPoolsCollapseWithoutProtection(t *testing.T) {
	for _, pool := range []struct {
		waiting     sim.Waiting
		least, most float64
	}{{sim.InOrder, 0, 0.05}, {sim.InOrderAborted, 0, 0.2}, {sim.SQLNoContext, 0.05, 0.3}, {sim.SQL, 0.8, 1}} {
		r := play(t, sim.CachedAndDatabase(pool.waiting), 1, sim.Unprotected)
		if got := r.Goodput["db"]; got < pool.least || got > pool.most || r.Served["cached"] != 1 {
			t.Errorf("waiting %d: the goodput is %.3f, and %.3f of cached requests are served", pool.waiting, got, r.Served["cached"])
		}
	}
}
