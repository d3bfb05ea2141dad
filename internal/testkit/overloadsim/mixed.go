package overloadsim

import (
	"math"
	"time"
)

// The kinds of route that a real service mixes.

func database(share float64) Route { return Route{Group: "db", Share: share, Pool: 1, Time: 20 * ms} }
func cached(share float64) Route   { return Route{Group: "cached", Share: share, Time: cacheTime} }

func longPoll(share float64) Route {
	return Route{Group: "poll", Share: share, Time: second, UpTo: 30 * second, Patience: time.Minute}
}

func llm(share float64) Route {
	return Route{Group: "llm", Share: share, Time: 5 * second, UpTo: time.Minute, Patience: 2 * time.Minute}
}

func thirdParty(slowdown float64, patience time.Duration) Route {
	return Route{Group: "third party", Share: 0.2, Time: 100 * ms, Slowdown: slowdown, Patience: patience}
}

// beside returns a service whose database is at 40% of its capacity and then ten times slower, so that
// a quarter of its requests fit, beside another route.
func beside(other Route) Scenario {
	return shared(10, 0.4, database(1-other.Share), other).slowed(10)
}

// protecting names the scenario, and sets the goal that its sick group gets 92% of what fits.
func (s Scenario) protecting(name, sick string) Scenario {
	s.Name, s.Goal.Goodput = name, map[string]float64{All: 0.92, sick: 0.88}
	return s
}

// harmless names the scenario, and sets the goal that it is served to within so much of no protection.
func (s Scenario) harmless(name string, harm float64) Scenario {
	s.Name, s.Goal.Harm = name, harm
	return s
}

// manyRoutes returns n routes whose shares fall with their rank to the given power. A third are cached,
// and the others share a pool.
func manyRoutes(n int, power float64) Scenario {
	var routes []Route
	for i := range n {
		share := math.Pow(float64(i+1), -power)
		r := cached(share)
		if i%3 != 1 {
			r = database(share)
			r.Time = time.Duration(10+i*11%25) * ms
		}
		routes = append(routes, r)
	}
	return shared(14, 0.4, routes...)
}

// CachedAndDatabase is the typical service: its cached routes need no database, and that slows tenfold.
func CachedAndDatabase(how Waiting) Scenario { return beside(cached(0.3)).waiting(how, second) }

// Mixed returns services whose routes depend on different things.
func Mixed() []Scenario {
	twoPools := func(a, b float64) Scenario {
		return Scenario{Rate: 400, Pools: []int{10, 10}, Routes: []Route{
			{Group: "a", Share: 1, Pool: 1, Time: 20 * ms, Slowdown: a}, {Group: "b", Share: 1, Pool: 2, Time: 20 * ms, Slowdown: b},
		}}
	}
	dead, pooled, hits := thirdParty(300, 2*second), thirdParty(8, 2*second), database(0.77)
	dead.Early, pooled.Pool, hits.Group, hits.Hits = 10*second, 2, "hits", 0.7
	const sampling = 0.005 // two runs that behave alike differ by less
	return []Scenario{
		CachedAndDatabase(InOrder).protecting("30% cached", "db").serving(0.99, "cached"),
		beside(cached(0.6)).protecting("60% cached", "db").serving(0.99, "cached"),
		beside(cached(0.8)).protecting("80% cached", "db").serving(0.99, "cached"),
		beside(cached(0.6)).waiting(SQL, second).protecting("60% cached, database/sql", "db").serving(0.99, "cached"),
		beside(cached(0.6)).waiting(SQLNoContext, second).protecting("60% cached, database/sql, no context", "db").serving(0.99, "cached"),
		beside(longPoll(0.3)).protecting("30% long polls", "db").serving(0.99, "poll"),
		beside(longPoll(0.5)).protecting("50% long polls", "db").serving(0.99, "poll"),
		beside(llm(0.1)).protecting("10% LLM calls", "db").serving(0.99, "llm"),
		shared(2, 0.1, Route{Group: "db", Share: 0.99, Pool: 1, Time: ms / 2}, longPoll(0.01)).slowed(40).
			protecting("queries of half a millisecond, among long polls", "db").serving(0.99, "poll"),
		twoPools(10, 1).protecting("two pools, one fails", "a").serving(0.99, "b"),
		twoPools(15, 4).goal("two pools, both fail", 0.92, 0),
		Scenario{Rate: 300, Pools: []int{10, 20}, Routes: []Route{database(0.8), pooled}}.
			goal("a third party behind a pool of 20 fails", 0.92, 0).serving(0.99, "db"),
		beside(thirdParty(30, 30*second)).protecting("a third party slows harmlessly too", "db").serving(0.96, "third party"),
		manyRoutes(20, 0).slowed(10).protecting("20 equal routes", "db").serving(0.99, "cached"),
		manyRoutes(200, 1).slowed(10).goal("200 routes", 0.92, 0).serving(0.99, "cached"),
		manyRoutes(200, 1).slowed(2).loaded(1.8).goal("200 routes, slower and busier", 0.92, 0).serving(0.99, "cached"),
		beside(dead).waiting(SQL, second).harmless("a third party is dead too", sampling),
		shared(10, 0.4, database(0.8), dead).waiting(SQL, 2*second).troubledBy(Trouble{Stall: second, Every: 10 * second}).
			harmless("a third party is dead, the database stalls", sampling),
		shared(10, 0.4, hits).slowed(10).harmless("70% of a route's requests hit a cache", sampling),
		shared(10, 0.4, hits, database(0.23)).slowed(10).harmless("the same, beside a route with no cache", sampling),
	}
}

// OneRouteMixed returns services whose different kinds of work cannot be told apart, for [OneRoute].
func OneRouteMixed() []Scenario {
	stream, instant := Route{Group: "stream", Share: 0.02, Time: 30 * second, Patience: time.Hour}, Route{Group: "instant", Share: 0.2}
	quick, heavy := Route{Group: "quick", Share: 0.9, Pool: 1, Time: 2 * ms}, Route{Group: "heavy", Share: 0.1, Pool: 1, Time: 200 * ms}
	return []Scenario{
		shared(20, 0.5, database(0.98), stream).harmless("one request in fifty is a stream", 0.02),
		shared(10, 0.7, database(0.98), stream).loaded(3).goal("a spike among streams", 0.85, 0),
		shared(10, 0.7, database(0.8), instant).slowed(5).goal("a slow database among instant answers", 0.3, 0).
			with(func(s *Scenario) { s.Goal.Goodput = map[string]float64{"db": 0.85} }),
		shared(20, 0.7, quick, heavy).loaded(3).goal("a spike of quick and heavy requests", 0.75, 0),
	}
}

// Harmless returns scenarios in which no protection serves every request that can be served, or nearly.
func Harmless() []Scenario {
	calm, stalls := onePool(10, 20*ms, 0.5), Trouble{Stall: second, Every: 10 * second}
	alone := func(rate float64, r Route) Scenario {
		r.Group, r.Share, r.Pool = "only", 1, 1
		return Scenario{Rate: rate, Pools: []int{10_000}, Routes: []Route{r}}
	}
	hangsUp := Route{Group: "hangs up", Share: 0.8, Pool: 1, Time: 50 * ms, Patience: 5 * ms}
	quick := Route{Group: "quick", Share: 0.95, TroubleShare: 0.1, Pool: 1, Time: 10 * ms}
	slow := Route{Group: "slow", Share: 0.05, TroubleShare: 0.9, Pool: 1, Time: 2 * second}
	return []Scenario{
		calm.troubledBy(stalls).harmless("stalls of 1 s", 0.02),
		calm.troubledBy(stalls).waiting(InOrder, 2*second).harmless("stalls of 1 s, clients wait 2 s", 0.02),
		calm.troubledBy(stalls).waiting(SQL, 10*second).harmless("stalls of 1 s, clients wait 10 s", 0.02),
		calm.troubledBy(Trouble{Burst: 1000, Every: 10 * second}).waiting(InOrder, 10*second).harmless("bursts of 1,000", 0.02),
		onePool(50, 20*ms, 0).troubledBy(Trouble{Burst: 500, Every: 5 * second}).harmless("bursts of 500 out of silence", 0.02),
		onePool(50, 20*ms, 0.5).troubledBy(Trouble{Burst: 500, Every: second}).harmless("bursts of 500 every second", 0.02),
		onePool(1000, 200*ms, 0.001).troubledBy(Trouble{Burst: 500, Every: 7 * second}).harmless("bursts of 500 that take 200 ms", 0.02),
		onePool(10, 50*ms, 0.005).harmless("a request a second", 0.02),
		shared(10, 0.2, database(0.8), longPoll(0.2)).slowed(10).troubledBy(Trouble{Lasts: 5 * second}).harmless("slow for 5 s, among long polls", 0.02),
		calm.troubledBy(Trouble{Rate: 1000, Lasts: 3 * second}).waiting(InOrder, 10*second).harmless("twice the capacity for 3 s", 0.02),
		onePool(1000, 200*ms, 0.005).loaded(0.15).harmless("the load steps up thirtyfold", 0.02),
		onePool(20, 50*ms, 0.9).harmless("busy, at 90%", 0.02),
		onePool(50, 20*ms, 0.08).slowed(50).cold().waiting(InOrder, 10*second).
			with(func(s *Scenario) { s.Trouble.Lasts = 3 * second }).harmless("cold caches for 3 s", 0.02),
		shared(20, 0.5, database(0.2), hangsUp).harmless("most clients hang up at once", 0.02),
		alone(300, Route{Time: 20 * ms, Slowdown: 15}).harmless("15 times slower, with room", 0.02),
		alone(150, Route{Time: 5 * ms, Slowdown: 2000, Patience: 2 * time.Minute}).harmless("turns from 5 ms to 10 s", 0.02),
		alone(100, Route{Time: 50 * ms, Spread: 1.2, Slowdown: 60, Patience: time.Minute}).harmless("turns to 3 s, with a long tail", 0.02),
		alone(100, Route{Time: 10 * second, Patience: 2 * time.Minute}).harmless("handlers take 10 s", 0.02),
		alone(100, Route{Time: second, UpTo: time.Minute}).waiting(InOrderAborted, 20*second).harmless("most long polls end by hang-up", 0.02),
		alone(50, Route{Time: time.Minute, UpTo: 2 * time.Minute}).waiting(InOrderAborted, 10*second).harmless("all long polls end by hang-up", 0.02),
		alone(200, Route{Time: 50 * ms, Slowdown: 30}).harmless("turns slower than clients wait", 0.05),
		alone(200, Route{Time: 1500 * ms}).cold().harmless("slower than clients wait from the start", 0.05),
		shared(10, 0.48, database(0.8), thirdParty(30, 30*second)).harmless("a third party turns to 3 s", 0.02),
		Scenario{Rate: 300, Pools: []int{1000}, Patience: 10 * second, Routes: []Route{quick, slow}}.harmless("the traffic shifts to a slow route", 0.02),
		shared(10, 0.3, database(0.5), longPoll(0.4), llm(0.1)).cold().harmless("long polls and LLM calls from the start", 0.02),
	}
}
