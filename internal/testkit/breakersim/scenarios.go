package breakersim

import (
	"math/rand/v2"
	"time"
)

var (
	healthy = Behaviour{Latency: 100 * time.Millisecond}
	slow    = Behaviour{Latency: 3 * time.Second}
	hung    = Behaviour{Hung: true}
)

// Upstreams are the servers that breakers are compared on.
var Upstreams = []Upstream{
	{"healthy", func(time.Duration) Behaviour { return healthy }},
	{"slow", func(time.Duration) Behaviour { return slow }},
	{"slowing", func(t time.Duration) Behaviour { // from healthy to slow, over the run
		return Behaviour{Latency: healthy.Latency + t/(Length/slow.Latency)}
	}},
	{"5% errors", func(time.Duration) Behaviour { return Behaviour{Latency: healthy.Latency, Errors: 0.05} }},
	{"70% errors", afterAMinute(Behaviour{Latency: healthy.Latency, Errors: 0.7})},
	{"hangs", afterAMinute(hung)},
	{"hung from the start", func(time.Duration) Behaviour { return hung }},
	{"flapping", func(t time.Duration) Behaviour { // hung for 45 s of every 150
		if t%(150*time.Second) >= 105*time.Second {
			return hung
		}
		return healthy
	}},
}

func afterAMinute(then Behaviour) func(time.Duration) Behaviour {
	return func(t time.Duration) Behaviour {
		if t < time.Minute {
			return healthy
		}
		return then
	}
}

// AllCallers are the kinds of callers that breakers are compared on.
var AllCallers = []Callers{
	{"no deadline", always(Patience{})},
	{"1 h deadline", always(Patience{Deadline: time.Hour})},
	{"10 s deadline", always(Patience{Deadline: 10 * time.Second})},
	{"hang up at 30 s", always(Patience{HangUp: 30 * time.Second})},
	{"80% with a 50 ms deadline", mostly(Patience{Deadline: 50 * time.Millisecond}, Patience{Deadline: 10 * time.Second})},
	{"80% hang up at 1 s", mostly(Patience{HangUp: time.Second}, Patience{HangUp: 30 * time.Second})},
}

func always(p Patience) func(*rand.Rand) Patience { return func(*rand.Rand) Patience { return p } }

func mostly(most, rest Patience) func(*rand.Rand) Patience {
	return func(random *rand.Rand) Patience {
		if random.Float64() < 0.8 {
			return most
		}
		return rest
	}
}
