package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/core/internal/store"
)

// singleServerLanes lets Redis work on one batch while this process deals with another.
const singleServerLanes = 2

var errClosed = errors.New("the Store is closed")

// A Store keeps limits in Redis. Give it to any number of limiters as core.Config.Store; those of one
// name share their usage. It is safe for concurrent use.
type Store struct {
	client     redis.UniversalClient
	opts       Options
	epoch      time.Time
	partitions []partition
	health     health
	requests   sync.Pool // of *request

	open  context.Context // done once the Store is closed
	close context.CancelFunc

	mu       sync.Mutex
	backends []weak.Pointer[backend] // weak, since limiters are dropped without a word
}

// New returns a Store that uses the client, whose options need no change. It does not connect, so a
// process can start while Redis is down. It panics on a nil client or a bad option, naming it.
func New(client redis.UniversalClient, opts Options) *Store {
	if client == nil {
		panic("sluice: redisstore.New: the client is nil")
	}
	opts = opts.withDefaults()
	if err := opts.validate(); err != nil {
		panic(fmt.Errorf("sluice: redisstore.%w", err))
	}
	s := &Store{client: client, opts: opts, epoch: time.Now()}
	s.open, s.close = context.WithCancel(context.Background())

	// A single server takes any keys in one script. Elsewhere they must share a hash tag.
	_, single := client.(*redis.Client)
	for i, prefix := range keyPrefixes(opts) {
		ln := &lane{store: s, probeKey: prefix + "probe", wake: make(chan struct{}, 1)}
		if single && i >= singleServerLanes {
			ln = s.partitions[i%singleServerLanes].lane
		}
		s.partitions = append(s.partitions, partition{prefix, ln})
	}
	return s
}

// Open is for core.New alone.
func (s *Store) Open(binding store.Binding) (store.Backend, error) {
	if s == nil {
		return nil, errors.New("the *redisstore.Store is nil; leave the field unset to keep limits in memory")
	}
	l := newBackend(s, binding)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backends = slices.DeleteFunc(s.backends, func(p weak.Pointer[backend]) bool { return p.Value() == nil })
	s.backends = append(s.backends, weak.Make(l))
	return l, nil
}

func (s *Store) liveBackends() (live []*backend) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.backends {
		if l := p.Value(); l != nil {
			live = append(live, l)
		}
	}
	return live
}

// Close stops the Store's work and leaves the client open. Its limiters go on as in an outage, and
// slots that are still held run out with their lease. The error is always nil.
func (s *Store) Close() error {
	s.close()
	for _, p := range s.partitions {
		p.lane.halt(errClosed)
	}
	return nil
}

func (s *Store) now() time.Duration { return time.Since(s.epoch) }

func (s *Store) closed() bool { return s.open.Err() != nil }
