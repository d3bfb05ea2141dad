package overloadsim

import "time"

const ms = time.Millisecond

// service returns a scenario of one route at a share of capacity, for one phase.
func service(workers int, mean time.Duration, load float64) Scenario {
	return serviceOf(workers, load, Route{Share: 1, Time: mean})
}

func serviceOf(workers int, load float64, routes ...Route) Scenario {
	s := Scenario{Routes: routes, Phases: []Phase{{Workers: workers}}}
	s.Phases[0].Rate = load * s.Capacity(0)
	return s
}

// disturbed turns one phase into three, changes the middle one and judges that.
func (s Scenario) disturbed(change func(*Phase)) Scenario {
	s.Phases, s.Judged = []Phase{s.Phases[0], s.Phases[0], s.Phases[0]}, 1
	change(&s.Phases[1])
	return s
}

func (s Scenario) slowed(by float64) Scenario {
	return s.disturbed(func(p *Phase) { p.Slowdown = by })
}

func (s Scenario) loaded(load float64) Scenario {
	return s.disturbed(func(p *Phase) { p.Rate = load * s.Capacity(0) })
}

func (s Scenario) ramped(load float64) Scenario {
	return s.disturbed(func(p *Phase) { p.RampTo = load * s.Capacity(0) })
}

func (s Scenario) bursts(size int, every time.Duration) Scenario {
	s.Phases[0].Burst, s.Phases[0].Every = size, every
	return s
}

// lasting repeats the phase, and judges the last.
func (s Scenario) lasting(minutes int) Scenario {
	for len(s.Phases) < minutes {
		s.Phases = append(s.Phases, s.Phases[0])
	}
	s.Judged = minutes - 1
	return s
}

func (s Scenario) patient(d time.Duration) Scenario {
	s.Patience = d
	return s
}

func (s Scenario) aborting() Scenario {
	s.Aborts = true
	return s
}

func (s Scenario) goal(name string, goodput, p99 float64) Scenario {
	s.Name, s.Goodput, s.P99 = name, goodput, p99
	return s
}

// SlowDatabase is a service at 70% of its capacity whose backend slows tenfold for a minute.
func SlowDatabase() Scenario {
	return service(50, 20*ms, 0.7).slowed(10).goal("slow database", 0.95, 1.5)
}

// Standard returns the nine scenarios that the Shedder's targets are set for.
func Standard() []Scenario {
	return []Scenario{
		service(50, 20*ms, 0.7).slowed(1).goal("healthy", 0.999, 1.1),
		SlowDatabase(),
		service(50, 20*ms, 0.7).loaded(5).goal("spike", 0.97, 1.5),
		service(4, 50*ms, 0.7).slowed(5).goal("small service", 0.8, 3),
		service(1000, 200*ms, 0.7).loaded(3).goal("big service", 0.97, 1.5),
		serviceOf(50, 0.7, Route{Share: 0.9, Time: 2 * ms}, Route{Share: 0.1, Time: 200 * ms}).loaded(3).goal("mixed routes", 0.9, 1.25),
		service(1000, 20*ms, 0.02).slowed(5).goal("harmless shift", 0.995, 1.1),
		service(50, 20*ms, 3).lasting(10).goal("always overloaded", 0.97, 1.5),
		service(50, 20*ms, 0.7).ramped(1.2).goal("slow ramp", 0.97, 3),
	}
}

// Priorities is a spike to three times capacity, of which a tenth has high priority, 15%
// normal priority and the rest low.
func Priorities() Scenario {
	return serviceOf(20, 0.7,
		Route{Share: 0.1, Time: 40 * ms, Priority: 1},
		Route{Share: 0.15, Time: 40 * ms},
		Route{Share: 0.75, Time: 40 * ms, Priority: -1},
	).loaded(3).goal("priorities", 0.95, 0)
}

// Harmless returns scenarios in which the backend has room for every request.
func Harmless() []Scenario {
	return []Scenario{
		service(50, 20*ms, 0).bursts(500, 5*time.Second).goal("500 at once after silence", 0.999, 0),
		service(50, 20*ms, 0.5).bursts(500, time.Second).goal("500 at once every second", 0.999, 0),
		service(1000, 200*ms, 0.001).bursts(500, 7*time.Second).goal("500 at once, 200 ms each", 0.995, 1.1),
		service(10, 50*ms, 0.0025).lasting(10).goal("a request every two seconds", 0.999, 1.1),
		service(5000, 10*time.Second, 0.2).patient(2*time.Minute).slowed(1).goal("handlers take 10 s", 0.999, 1.1),
		service(1000, 200*ms, 0.005).loaded(0.15).goal("load steps up thirtyfold", 0.995, 1.1),
		service(20, 50*ms, 0.9).slowed(1).goal("busy, at 90%", 0.999, 0),
		serviceOf(20, 0.5, Route{Share: 0.95, Time: 40 * ms}, Route{Share: 0.05, Time: 30 * time.Second, Outside: true}).
			slowed(1).goal("one in twenty is a stream", 0.999, 1.1),
		serviceOf(20, 0.5, Route{Share: 0.2, Time: 50 * ms}, Route{Share: 0.8, Time: 50 * ms, HangUp: 5 * ms}).
			slowed(1).goal("most clients hang up", 0.999, 1.1),
		service(1000, 20*ms, 0.01).slowed(15).goal("harmless shift, fifteenfold", 0.96, 0),
		serviceOf(5000, 0.00003, Route{Share: 0.97, Time: 5 * ms}, Route{Share: 0.03, Time: 5 * ms, Outside: true}).
			patient(2*time.Minute).slowed(2000).goal("turns from 5 ms to 10 s", 0.7, 0),
		service(5000, 1500*ms, 0.06).goal("slower than clients wait", 0.26, 0),
		service(5000, 50*ms, 0.002).slowed(30).goal("turns slower than clients wait", 0.22, 0),
	}
}

// Harsh returns further kinds of overload.
func Harsh() []Scenario {
	return []Scenario{
		service(50, 20*ms, 0.7).slowed(40).goal("database 40 times slower", 0.5, 0),
		service(20, 20*ms, 0.7).slowed(10).aborting().goal("slow database, handlers abort", 0.9, 0),
		service(50, 50*ms, 0.5).disturbed(func(p *Phase) { p.Workers = 5 }).goal("the pool shrinks tenfold", 0.9, 0),
		service(10, 100*ms, 0.5).loaded(10).goal("spike to tenfold", 0.88, 0),
		serviceOf(20, 0.7, Route{Share: 1, Time: 40 * ms, Exact: true}).slowed(5).goal("slow database, exact times", 0.9, 0),
		serviceOf(10, 0.7, Route{Share: 0.2, Time: 30 * ms}, Route{Share: 0.8, Outside: true}).
			slowed(5).goal("slow database, most answers instant", 0.88, 0),
		serviceOf(20, 0.7, Route{Share: 0.98, Time: 40 * ms}, Route{Share: 0.02, Time: 30 * time.Second, Outside: true}).
			loaded(3).goal("spike among streams", 0.9, 0),
		serviceOf(20, 0.7, Route{Share: 0.5, Time: 40 * ms}, Route{Share: 0.5, Time: 40 * ms, HangUp: 150 * ms}).
			slowed(5).goal("slow database, half hang up", 0.85, 0),
		serviceOf(2, 0.1, Route{Share: 0.99, Time: ms / 2}, Route{Share: 0.01, Time: 25 * time.Second, Outside: true}).
			slowed(40).goal("half a millisecond, among long polls", 0.85, 0),
		serviceOf(10, 0.2, Route{Share: 0.8, Time: 20 * ms}, Route{Share: 0.2, Time: 25 * time.Second, Outside: true}).
			disturbed(func(p *Phase) { p.Length, p.Slowdown = 5*time.Second, 10 }).goal("slow for 5 s, among long polls", 0.2, 0),
		service(20, 100*ms, 5).goal("starts overloaded", 0.9, 0),
		service(100, 200*ms, 0.7).loaded(1.05).goal("5% over capacity", 0.93, 0),
	}
}

// HeldOut returns scenarios that played no part in choosing the algorithm's rules or constants. They
// set no goal.
func HeldOut() []Scenario {
	three := []Route{{Share: 0.6, Time: 8 * ms}, {Share: 0.3, Time: 40 * ms}, {Share: 0.1, Time: 150 * ms}}
	return []Scenario{
		service(12, 35*ms, 0.6).slowed(7).goal("12 workers, 7 times slower", 0, 0),
		service(120, 80*ms, 0.4).slowed(4).goal("120 workers, 4 times slower", 0, 0),
		service(6, 15*ms, 0.8).loaded(8).goal("6 workers, spike to eightfold", 0, 0),
		service(300, 300*ms, 0.5).loaded(2).goal("300 workers at 300 ms, load doubles", 0, 0),
		serviceOf(30, 0.6, three...).slowed(3).aborting().goal("three routes, 3 times slower, aborting", 0, 0),
		service(30, 60*ms, 0.6).disturbed(func(p *Phase) { p.Rate, p.Slowdown = 3*p.Rate, 3 }).goal("slower and busier at once", 0, 0),
		service(40, 30*ms, 0.4).slowed(6).patient(400*ms).goal("6 times slower, clients wait 400 ms", 0, 0),
		service(400, 30*ms, 0.03).slowed(8).goal("harmless shift, eightfold", 0, 0),
		service(80, 40*ms, 0.2).bursts(800, 4*time.Second).goal("800 at once", 0, 0),
	}
}
