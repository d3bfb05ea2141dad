package redisstore

import (
	"slices"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/store"
)

// copiedAt is the receipt of a call that Redis decided: the time of that on the local copy's clock.
type copiedAt int64

// An outcome is what a run did to one limit.
type outcome struct {
	state
	charged int // the first so many of the run's requests
}

// deliver refreshes the local copy from the run's reply, and answers its requests. The reply is outdated
// if later requests have been decided from the copy.
func (r *run) deliver(outdated bool) {
	if r.err != nil {
		fail(r.requests, r.err)
		return
	}
	outcomes, err := r.read(make([]outcome, 0, 4))
	if err != nil {
		fail(r.requests, err)
		return
	}
	receipt := any(r.copy(outcomes, outdated))
	for turn, req := range r.requests {
		req.finish(func() {
			switch req.verb {
			case take, look:
				req.call.Receipt = receipt
				r.answer(req, turn, outcomes)
			case settle:
				if req.clears && req.set.HasSemaphore {
					req.backend.leases.drop(req.call, true)
				}
				if req.owed {
					r.reread(req.call, outcomes)
					req.settleDebt()
				}
			}
		})
	}
}

// read appends one outcome for each limit of the set.
func (r *run) read(outcomes []outcome) ([]outcome, error) {
	charged := r.charged
	for _, lim := range r.op.set.Limits {
		o := outcome{state: state{limits.State{Until: r.now}, lim}}
		if lim.Stateful() {
			var err error
			if o.state, err = readState(r.value, lim, r.now); err != nil {
				return nil, err
			}
			times, _ := charged[0].(int64)
			o.charged, charged = int(times), charged[1:]
		}
		outcomes = append(outcomes, o)
	}
	return outcomes, nil
}

// copy keeps the states that Redis returned. An outdated reply must not lighten the copy.
func (r *run) copy(outcomes []outcome, outdated bool) (at copiedAt) {
	if r.op.verb == look {
		return 0
	}
	first := r.requests[0]
	first.mu.Lock()
	key := memory.Key(first.call.KeyHash)
	first.mu.Unlock()
	for i := range outcomes {
		if o := &outcomes[i]; o.limit.IsRate() {
			at = copiedAt(first.backend.copy.Put(key, o.limit, &o.State, r.now, outdated))
		}
	}
	return at
}

// reread gives the call the results that the run left, and keeps which limits it was charged to.
func (r *run) reread(call *store.Call, outcomes []outcome) {
	call.At = r.now
	for i, lim := range call.Set.Limits {
		lim.FillResult(&call.Results[i], &outcomes[i].State, r.now)
	}
}

// answer fills in the call of the run's turn-th request, as if each had been sent alone, in order.
func (r *run) answer(req *request, turn int, outcomes []outcome) {
	call := req.call
	r.reread(call, outcomes)
	call.Admitted = true
	for i, lim := range call.Set.Limits {
		o, result := &outcomes[i], &call.Results[i]
		if turn < o.charged {
			result.Wait = 0
			lim.Rewind(result, int64(o.charged-turn-1), call.Cost)
			continue
		}
		result.Wait = lim.Wait(&o.State, r.now, call.Cost, call.WaitBudget)
		call.Admitted = call.Admitted && (result.Wait == 0 || lim.Shadow)
	}
	if req.verb == take {
		// Redis has the last word, also on a value that the two sides read differently.
		if i := slices.IndexFunc(outcomes, func(o outcome) bool {
			return o.limit.Stateful() && !o.limit.Shadow && turn >= o.charged
		}); i >= 0 && call.Admitted {
			call.Admitted, call.Results[i].Wait = false, int64(recheckAfter)
		}
		req.backend.decided(req)
	}
}

// decided follows up Redis's decision on a take.
func (l *backend) decided(req *request) {
	call := req.call
	switch {
	case req.owed:
		req.settleDebt()
	case !call.Admitted && call.Set.OpenCharges(call.Results) > 0: // a refund may come at any moment, so do not remember it
	case !call.Admitted:
		l.refusals.Take(shapedKey(call), refusalSet, 1, 0, memory.Charge, make([]limits.Result, 1))
	case req.stage == waiting:
		l.leases.hold(call)
	default: // its caller was given an error, or refused from the copy
		l.unattended(call, req.address, -call.Cost).post()
	}
}
