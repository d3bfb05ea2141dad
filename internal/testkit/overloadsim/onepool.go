package overloadsim

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/core"
)

const ms, second = time.Millisecond, time.Second

// onePool returns a service whose one route loads a pool to a share of its capacity.
func onePool(workers int, mean time.Duration, load float64) Scenario {
	return shared(workers, load, Route{Group: "db", Share: 1, Pool: 1, Time: mean})
}

// shared returns a service whose routes load one pool to a share of its capacity.
func shared(workers int, load float64, routes ...Route) Scenario {
	s := Scenario{Routes: routes, Pools: []int{workers}}
	s.Rate = load * s.Capacity()
	return s
}

// Capacity returns the requests a second, of all routes, at which the first pool is full in good health.
func (s *Scenario) Capacity() float64 {
	var shares, work float64
	for _, r := range s.Routes {
		if shares += r.Share; r.Pool == 1 {
			work += r.Share * (1 - r.Hits) * r.Mean().Seconds()
		}
	}
	return float64(s.Pools[0]) * shares / work
}

func (s Scenario) with(change func(*Scenario)) Scenario {
	s.Routes = slices.Clone(s.Routes)
	change(&s)
	return s
}

// slowed makes the first pool slower during the trouble.
func (s Scenario) slowed(by float64) Scenario {
	return s.with(func(s *Scenario) {
		for i := range s.Routes {
			if s.Routes[i].Pool == 1 {
				s.Routes[i].Slowdown = by
			}
		}
	})
}

// loaded raises the load during the trouble to a multiple of the capacity.
func (s Scenario) loaded(load float64) Scenario {
	s.Trouble.Rate = load * s.Capacity()
	return s
}

func (s Scenario) waiting(how Waiting, patience time.Duration) Scenario {
	s.Waiting, s.Patience = how, patience
	return s
}

func (s Scenario) troubledBy(t Trouble) Scenario {
	s.Trouble = t
	return s
}

func (s Scenario) cold() Scenario {
	s.Cold = true
	return s
}

// goal names the scenario, and sets the least goodput of all requests and the most p99.
func (s Scenario) goal(name string, goodput, p99 float64) Scenario {
	s.Name, s.Goal.Goodput, s.Goal.P99 = name, map[string]float64{All: goodput}, p99
	return s
}

// serving adds the goal that each of the groups is served to at least the share.
func (s Scenario) serving(share float64, groups ...string) Scenario {
	served := map[string]float64{}
	maps.Copy(served, s.Goal.Served)
	for _, group := range groups {
		served[group] = share
	}
	s.Goal.Served = served
	return s
}

// Standard returns the nine basic kinds of load on one pool.
func Standard() []Scenario {
	usual := onePool(50, 20*ms, 0.7)
	quick, heavy := Route{Group: "quick", Share: 0.9, Pool: 1, Time: 2 * ms}, Route{Group: "heavy", Share: 0.1, Pool: 1, Time: 200 * ms}
	return []Scenario{
		usual.goal("healthy", 0.999, 1.1),
		usual.slowed(10).goal("slow database", 0.95, 1.5),
		usual.loaded(5).goal("spike", 0.97, 1.5),
		onePool(4, 50*ms, 0.7).slowed(5).goal("small service", 0.8, 3),
		onePool(1000, 200*ms, 0.7).loaded(3).goal("big service", 0.97, 1.5),
		shared(50, 0.7, quick, heavy).loaded(3).goal("mixed routes", 0.9, 1.25),
		onePool(1000, 20*ms, 0.02).slowed(5).goal("harmless shift", 0.995, 1.1),
		onePool(50, 20*ms, 3).with(func(s *Scenario) { s.Lead = 9 * time.Minute }).goal("always overloaded", 0.97, 1.5),
		usual.loaded(1.2).with(func(s *Scenario) { s.Trouble.Ramp = true }).goal("slow ramp", 0.97, 3),
	}
}

// Harsh returns further kinds of overload on one pool.
func Harsh() []Scenario {
	even := Route{Group: "db", Share: 1, Pool: 1, Time: 40 * ms, UpTo: 40 * ms}
	hasty := Route{Group: "hasty", Share: 1, Pool: 1, Time: 40 * ms, Patience: 150 * ms}
	return []Scenario{
		onePool(50, 20*ms, 0.3).slowed(40).goal("database 40 times slower", 0.5, 0),
		onePool(50, 50*ms, 0.5).troubledBy(Trouble{PoolSize: 5}).goal("the pool shrinks tenfold", 0.9, 0),
		onePool(10, 100*ms, 0.5).loaded(10).goal("spike to tenfold", 0.88, 0),
		shared(20, 0.7, even).slowed(5).goal("slow database, exact times", 0.9, 0),
		shared(20, 0.7, Route{Group: "db", Share: 1, Pool: 1, Time: 40 * ms}, hasty).slowed(5).goal("slow database, half hang up", 0.45, 0),
		onePool(20, 100*ms, 3).cold().goal("starts overloaded", 0.9, 0),
		onePool(10, 20*ms, 0.4).slowed(10).cold().goal("starts with a slow database", 0.85, 0),
		onePool(10, 20*ms, 0.5).cold().troubledBy(Trouble{Stall: 20 * second}).goal("starts during a stall of 20 s", 0.62, 0),
		onePool(100, 200*ms, 0.7).loaded(1.05).goal("5% over capacity", 0.93, 0),
	}
}

// Clients returns one slow database, behind each kind of handler and client.
func Clients() []Scenario {
	const forever = time.Hour
	slow := onePool(10, 20*ms, 0.4).slowed(10)
	timedOut := shared(10, 0.6, Route{Group: "db", Share: 1, Pool: 1, Time: 16 * ms, UpTo: 24 * ms}).slowed(10)
	ranked := func(group string, share float64, p core.Priority) Route {
		return Route{Group: group, Share: share, Pool: 1, Time: 40 * ms, Priority: p}
	}
	return []Scenario{
		slow.waiting(SQL, second).goal("database/sql", 0.88, 0),
		slow.waiting(SQLNoContext, second).goal("database/sql, no context", 0.88, 0),
		slow.waiting(InOrderAborted, second).goal("handlers abort", 0.88, 0),
		slow.waiting(SQL, 2*second).with(func(s *Scenario) { s.Routes[0].Queries = 4 }).goal("four queries a request", 0.88, 0),
		slow.waiting(InOrder, 10*second).goal("clients wait 10 s", 0.88, 0),
		slow.waiting(SQL, 30*second).goal("clients wait 30 s", 0.88, 0),
		slow.waiting(InOrder, forever).goal("clients never give up", 0.88, 0),
		slow.with(func(s *Scenario) { s.Retries = 3 }).goal("clients retry", 0.88, 0),
		slow.waiting(InOrder, 10*second).with(func(s *Scenario) { s.Users = 200 }).goal("200 users in a closed loop", 0.88, 0),
		slow.waiting(InOrderAborted, 30*second).with(func(s *Scenario) { s.Timeout = 2 * second }).goal("handlers time out after 2 s", 0.88, 0),
		timedOut.waiting(InOrderAborted, second).with(func(s *Scenario) { s.Timeout = 300 * ms }).goal("handlers time out after 300 ms", 0.8, 0),
		timedOut.waiting(InOrderAborted, second).cold().with(func(s *Scenario) { s.Timeout = 300 * ms }).goal("the same from the start", 0.8, 0),
		onePool(10, 40*ms, 0.3).loaded(3).with(func(s *Scenario) { s.Trouble.Flood = 0.9 }).
			goal("one client floods", 0.92, 0).serving(0.98, "db"),
		shared(20, 0.7, ranked("high", 0.1, core.PriorityHigh), ranked("normal", 0.15, core.PriorityNormal), ranked("low", 0.75, core.PriorityLow)).
			loaded(3).goal("priorities", 0.95, 0).serving(0.99, "high").serving(0.95, "normal"),
	}
}
