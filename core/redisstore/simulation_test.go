package redisstore_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/core"
)

var simulations = flag.Int("simulations", 10, "how many seeds TestSimulation runs")

const (
	simulatedFor = 12 * time.Second
	meterSize    = 1_000_000
	maxCost      = 3
)

// TestSimulation puts fleets through random faults, and checks what docs/redis.md promises against a
// plain count of what was admitted. A seed fixes the fleet, the faults and the traffic.
func TestSimulation(t *testing.T) {
	for seed := range uint64(*simulations) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			s := &simulation{n: 20 + random.IntN(40), keys: map[string]*tally{"sticky": {}, "spread": {}}}
			limit := []core.Limit{
				core.FixedWindow(s.n, time.Hour), core.SlidingWindow(s.n, time.Hour), core.TokenBucket(s.n, 1000*time.Hour),
				core.TokenBucket(s.n, simulatedFor), core.Semaphore(s.n / 10),
			}[seed%5]
			s.refills, s.semaphore = seed%5 == 3, seed%5 == 4
			replicas := []int{1, 2 + random.IntN(3), 5 + random.IntN(16)}[seed%3]
			t.Log(replicas, "replicas,", limit)
			// The two large windows never refuse, and show all that Redis was charged.
			policy := core.Policy{limit, core.FixedWindow(meterSize, 24*time.Hour), core.SlidingWindow(meterSize, 24*time.Hour)}
			inFleet(t, replicas, policy, func(t *testing.T, f *fleet) {
				s.fleet, s.random, s.crashed = f, random, map[*member]bool{}
				s.run()
				s.check(t)
			})
		})
	}
}

type simulation struct {
	*fleet
	random             *rand.Rand
	n                  int
	refills, semaphore bool
	crashed            map[*member]bool
	calls              sync.WaitGroup

	mu   sync.Mutex
	keys map[string]*tally
}

// A tally is the model of one key.
type tally struct {
	admitted          int             // the cost, after refunds
	late              int             // how much of it was added after the decision
	through           map[*member]int // the most that each replica may have had to report
	holders, mostHeld int
}

func (s *simulation) run() {
	for start, nextChange := time.Now(), time.Second; time.Since(start) < simulatedFor; {
		if time.Since(start) > nextChange {
			s.change()
			nextChange += time.Duration(50+s.random.IntN(2500)) * time.Millisecond
		}
		if s.random.IntN(2) == 0 {
			s.begin(s.members[0], "sticky", 0)
		} else {
			s.begin(s.anyMember(), "spread", 0)
		}
		time.Sleep(time.Duration(s.random.ExpFloat64() * float64(30*time.Millisecond)))
	}
	s.calls.Wait()
	s.heal()
}

func (s *simulation) anyMember() *member { return s.members[s.random.IntN(len(s.members))] }

// begin starts a request of a random cost and length, after a delay. A third are settled at another cost.
func (s *simulation) begin(m *member, key string, delay time.Duration) {
	cost, trueCost, hold := 1+s.random.IntN(maxCost), s.random.IntN(4*maxCost), s.random.IntN(800)
	if trueCost > maxCost {
		trueCost = cost
	}
	s.calls.Go(func() {
		time.Sleep(delay)
		s.call(m, key, cost, trueCost, time.Duration(hold)*time.Millisecond)
	})
}

// flood has a new key ask for eight times its limit, on all replicas, within 300 ms.
func (s *simulation) flood() {
	s.mu.Lock()
	key := fmt.Sprint("new", len(s.keys))
	s.keys[key] = new(tally)
	s.mu.Unlock()
	for range 4 * s.n {
		s.begin(s.anyMember(), key, time.Duration(s.random.IntN(300))*time.Millisecond)
	}
}

// change ends the faults, gives one to every replica or to some, or restarts a replica.
func (s *simulation) change() {
	f := fault(1 + s.random.IntN(int(faults)-1))
	switch s.random.IntN(7) {
	case 0, 1:
		s.set(healthy)
	case 2, 3, 4:
		s.set(f)
		s.flood()
	case 5:
		for _, m := range s.members {
			m.set([]fault{healthy, f}[s.random.IntN(2)])
		}
		s.flood()
	default:
		i := s.random.IntN(len(s.members))
		s.members[i].set(unreachable) // for good, as after a crash
		s.crashed[s.members[i]] = true
		s.members[i] = s.start()
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *simulation) call(m *member, key string, cost, trueCost int, hold time.Duration) {
	start := time.Now()
	permit, err := m.Acquire(s.t.Context(), core.Request{Key: key, Cost: cost})
	if took := time.Since(start); took > 101*time.Millisecond || err != nil && !errors.Is(err, core.ErrLimited) {
		s.t.Errorf("a call took %v, error %v", took, err)
	}
	if err != nil {
		return
	}
	s.mu.Lock()
	k := s.keys[key]
	if k.through == nil {
		k.through = map[*member]int{}
	}
	k.admitted, k.late, k.holders = k.admitted+trueCost, k.late+max(trueCost-cost, 0), k.holders+1
	if k.mostHeld = max(k.mostHeld, k.holders); permit.Usage().Local {
		k.through[m] += max(cost, trueCost)
	} else {
		k.through[m] += max(trueCost-cost, cost-trueCost)
	}
	s.mu.Unlock()
	time.Sleep(hold)
	s.mu.Lock()
	k.holders--
	s.mu.Unlock()
	permit.SetCost(trueCost)
	permit.Release()
}

func (s *simulation) check(t *testing.T) {
	time.Sleep(11 * time.Second) // for the leases of replicas that crashed
	for name, k := range s.keys {
		lost := 0 // a crash loses what had not been reported, and a request that was on its way
		for m := range s.crashed {
			lost += k.through[m] + 10*maxCost
		}
		usages, err := s.members[0].Peek(t.Context(), core.Request{Key: name})
		must(t, err)
		t.Logf("%s: admitted %d, held %d", name, k.admitted-k.late, k.mostHeld)
		for _, u := range usages[1:] {
			if used := meterSize - u.Remaining; u.Local || used < k.admitted-lost || used > k.admitted+lost {
				t.Errorf("%s: %v has %d, and %d was admitted", name, u.Limit, used, k.admitted)
			}
		}

		times, rounding := 2, len(s.members)
		if len(s.crashed) == 0 && (name == "sticky" || len(s.members) == 1) {
			times, rounding = 1, 0
		}
		switch {
		case s.semaphore:
			equal(t, name+": free slots in the end", usages[0].Remaining, s.n/10)
			if most := (times+len(s.crashed))*(s.n/10) + rounding; k.mostHeld > most {
				t.Errorf("%s: %d held at once, want at most %d", name, k.mostHeld, most)
			}
			continue
		case s.refills:
			times *= 2
		case k.admitted-lost >= s.n:
			equal(t, name+": admitted afterwards", s.spread(name, 1), 0)
		}
		if most := times*s.n + rounding + lost; k.admitted-k.late > most {
			t.Errorf("%s: %d admitted, want at most %d", name, k.admitted-k.late, most)
		}
	}
	for _, m := range s.members {
		equal(t, "StoreDown in the end", m.Stats().StoreDown, false)
	}
}
