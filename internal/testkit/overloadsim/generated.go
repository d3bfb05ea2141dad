package overloadsim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// Generate returns a random service, the same for the same number: up to 60 routes of every kind, up to
// three pools that are 35% to 70% full, and one of six kinds of trouble. It sets no goal.
func Generate(number uint64) Scenario {
	random := rand.New(rand.NewPCG(number, 0x5eed))
	logUniform := func(least, most float64) float64 { return least * math.Pow(most/least, random.Float64()) }
	span := func(least, most time.Duration) time.Duration {
		return time.Duration(logUniform(float64(least), float64(most)))
	}
	s := Scenario{
		Rate:     logUniform(30, 400),
		Pools:    make([]int, 1+random.IntN(3)),
		Waiting:  Waiting(random.IntN(4)),
		Patience: []time.Duration{second, 2 * second, 5 * second, 10 * second}[random.IntN(4)],
		Retries:  []int{0, 0, 0, 2}[random.IntN(4)],
	}
	var shares float64
	for rank := range int(logUniform(2, 60)) {
		share := logUniform(1, 4) / float64(rank+1)
		r := Route{Group: "db", Share: share, Pool: 1, Time: span(5*ms, 120*ms), Queries: 1 + random.IntN(3)}
		if rank > 0 { // the first pool always has a route
			r.Pool = 1 + random.IntN(len(s.Pools))
			switch percent := random.IntN(100); {
			case percent < 25:
				r = cached(share)
			case percent < 30:
				r = longPoll(share)
			case percent < 35:
				r = llm(share / 4)
			case percent < 45:
				r.Hits = 0.9 * random.Float64()
			}
		}
		s.Routes, shares = append(s.Routes, r), shares+r.Share
	}
	busy := make([]float64, len(s.Pools)+1)
	for _, r := range s.Routes {
		busy[r.Pool] += s.Rate * r.Share / shares * (1 - r.Hits) * r.Time.Seconds()
	}
	for i := range s.Pools {
		s.Pools[i] = max(int(math.Ceil(busy[i+1]/logUniform(0.35, 0.7))), 2)
	}

	var trouble string
	switch number % 6 {
	case 0, 1:
		trouble, s = "a slow pool", s.slowed(logUniform(4, 12))
	case 2:
		trouble, s.Trouble.Rate = "a spike", s.Rate*logUniform(3, 5)
	case 3:
		trouble, s = "a slow pool with room", s.slowed(logUniform(4, 12))
		s.Pools[0] *= 30
	case 4:
		trouble, s.Trouble = "stalls", Trouble{Stall: span(300*ms, 3*second), Every: 15 * second}
	default:
		trouble, s = "a briefly slow pool", s.slowed(logUniform(4, 12))
		s.Trouble.Lasts = span(2*second, 10*second)
	}
	s.Name = fmt.Sprintf("service %d, %s", number, trouble)
	return s
}
