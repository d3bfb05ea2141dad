package overloadsim

import (
	"context"
	"math/rand/v2"
	"sync"
)

// A pool is a fixed number of workers, such as database connections.
type pool struct {
	size   func() int
	random *rand.Rand // chooses the next waiter; nil for the first in line

	mu      sync.Mutex
	busy    int
	waiters []*poolWaiter
}

type poolWaiter struct {
	turn    chan struct{}
	decided bool // it has been given a worker, or has left
}

// acquire waits for a worker, and reports false if the context ends first.
func (p *pool) acquire(ctx context.Context) bool {
	if ctx.Err() != nil {
		return false
	}
	p.mu.Lock()
	if p.busy < p.size() && len(p.waiters) == 0 {
		p.busy++
		p.mu.Unlock()
		return true
	}
	w := &poolWaiter{turn: make(chan struct{})}
	p.waiters = append(p.waiters, w)
	p.mu.Unlock()
	select {
	case <-w.turn:
		return true
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	served := w.decided
	w.decided = true
	return served
}

func (p *pool) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.busy--; p.busy < p.size() && len(p.waiters) > 0; {
		next := 0
		if p.random != nil {
			next = p.random.IntN(len(p.waiters))
		}
		w := p.waiters[next]
		p.waiters[next] = p.waiters[0]
		if p.waiters = p.waiters[1:]; !w.decided {
			p.busy++
			w.decided = true
			close(w.turn)
		}
	}
}
