package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/core/internal/store"
)

const (
	// maxFlights is enough batches in flight for a request to wait 3% of a round trip for the next.
	maxFlights = 32

	closeTimeout = 2 * time.Second
	closePoll    = time.Millisecond
)

var errClosed = errors.New("the Store is closed")

// A Store keeps limits in Redis. Give it to any number of limiters as core.Config.Store; those of one
// name share their usage. It is safe for concurrent use.
type Store struct {
	client     redis.UniversalClient
	opts       Options
	id         string
	epoch      time.Time
	silent     error // the cause of a failure that was only a silence
	partitions []*partition
	lanes      []*lane
	oneServer  atomic.Bool // see survey.go
	census     census
	health     health
	requests   sync.Pool // of *request

	closing atomic.Bool     // Close has been called, and no more requests are taken
	stopped context.Context // done once Close has told Redis what it can
	stop    context.CancelFunc

	mu       sync.Mutex
	backends map[string][]weak.Pointer[backend] // by name; weak, since limiters are dropped without a word
}

// New returns a Store that uses the client, whose options need no change. It does not wait for Redis,
// so a process can start while Redis is down. It panics on a nil client or a bad option, naming it.
func New(client redis.UniversalClient, opts Options) *Store {
	if client == nil {
		panic("sluice: redisstore.New: the client is nil")
	}
	opts = opts.withDefaults()
	if err := opts.validate(); err != nil {
		panic(fmt.Errorf("sluice: redisstore.%w", err))
	}
	s := &Store{client: client, opts: opts, id: newID(), epoch: time.Now(), silent: errors.New("no reply from Redis")}
	s.stopped, s.stop = context.WithCancel(context.Background())
	s.health.store, s.backends = s, map[string][]weak.Pointer[backend]{}
	s.census = census{
		store: s, partition: newPartition(opts.Prefix, censusTag),
		warned: map[string]bool{},
	}
	single, oneAddress := client.(*redis.Client)
	if oneAddress {
		s.silent = fmt.Errorf("no reply from Redis at %s", single.Options().Addr)
	}
	for i, tag := range hashTags(opts.Partitions) {
		if i == 0 || !oneAddress {
			s.lanes = append(s.lanes, newLane(s, paceFor(client)))
		}
		p := new(newPartition(opts.Prefix, tag))
		p.lane = s.lanes[len(s.lanes)-1]
		s.partitions, p.lane.partitions = append(s.partitions, p), append(p.lane.partitions, p)
	}
	return s
}

// paceFor gives a lane its part of the client's connections, and leaves some for the client's other
// users. A single server has one lane, with two batches at least: Redis works on one while this process
// deals with the other. A cluster's master has several lanes.
func paceFor(client redis.UniversalClient) pace {
	switch client := client.(type) {
	case *redis.Client:
		return pace{minFlights: 2, maxFlights: min(client.Options().PoolSize*3/4, maxFlights)}
	case *redis.ClusterClient:
		return pace{minFlights: 1, maxFlights: min(client.Options().PoolSize/4, maxFlights)}
	default:
		return pace{minFlights: 1}
	}
}

// Open is for core.New alone.
func (s *Store) Open(binding store.Binding) (store.Backend, error) {
	if s == nil {
		return nil, errors.New("the *redisstore.Store is nil; leave the field unset to keep limits in memory")
	}
	b := newBackend(s, binding)
	s.mu.Lock()
	for _, other := range s.appendNamed(nil, b.Name) { // as after a reload, which may come during an outage
		b.fleet.atLeast(other.fleet.size(), s.now())
	}
	s.backends[b.Name] = append(s.backends[b.Name], weak.Make(b))
	s.mu.Unlock()
	s.census.hurry()
	return b, nil
}

func (s *Store) liveBackends() (live []*backend) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.backends {
		live = s.appendNamed(live, name)
	}
	return live
}

// appendNamed appends the live backends of that name, and forgets the others. It needs s.mu.
func (s *Store) appendNamed(live []*backend, name string) []*backend {
	s.backends[name] = slices.DeleteFunc(s.backends[name], func(p weak.Pointer[backend]) bool {
		b := p.Value()
		if b != nil {
			live = append(live, b)
		}
		return b == nil
	})
	if len(s.backends[name]) == 0 {
		delete(s.backends, name)
	}
	return live
}

// Close frees the slots that the Store's limiters hold, and charges what they admitted without Redis. It
// waits up to two seconds for that, and logs what is lost. Call it before closing the client, which it
// leaves open. The limiters go on as in an outage. The error is always nil.
func (s *Store) Close() error {
	if s.closing.Swap(true) {
		return nil
	}
	backends := s.liveBackends()
	for _, b := range backends {
		b.accounts.markAllDue(nil)
	}
	var leaving atomic.Bool
	if !s.health.isDown() {
		leaving.Store(true)
		go func() {
			s.census.leave()
			leaving.Store(false)
		}()
	}
	for end := s.now() + closeTimeout; s.now() < end && (leaving.Load() || slices.ContainsFunc(s.lanes, (*lane).busy)); {
		time.Sleep(closePoll)
	}
	s.stop()
	for _, ln := range s.lanes {
		ln.halt(errClosed)
	}
	for _, b := range backends {
		if keys := b.accounts.owing(); keys > 0 {
			s.log().Warn("sluice: the Store was closed before Redis heard of all that was admitted", "limiter", b.Name, "keys", keys)
		}
	}
	return nil
}

func (s *Store) now() time.Duration { return time.Since(s.epoch) }

func (s *Store) closed() bool { return s.closing.Load() }
