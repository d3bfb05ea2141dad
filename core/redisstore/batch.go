package redisstore

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core/internal/memory"
)

// A batch is the requests that go to Redis together.
type batch struct {
	runs  []*run
	calls []scriptCall // between them they have the runs, in order

	// A lane's batch leaves a receipt in Redis: see lua/receipt.lua. Probes and the census leave none.
	flight  string // names the receipt. No two batches in flight have the same
	number  int64  // is higher than that of the flight's earlier batches
	receipt atomic.Int32

	sent        time.Duration // on the Store's clock
	latestKnown int64         // see redisClock
	failed      atomic.Bool   // the lane has been told that it got no reply
	landed      atomic.Bool

	// The lane's lock guards these.
	waiting     []*request // those that have not been timed out, oldest first
	keys        []keyClaim
	overtakenAt int64 // the latest time on Redis's clock of any batch that has landed since it was sent
}

// The states of a batch's receipt.
const (
	receiptExpected int32 = iota // Redis has one if and only if the batch ran
	receiptOmitted               // the batch had to be sent one key at a time, without
	receiptAsked                 // an inquiry is relying on it
)

// A keyClaim says that a batch has a key. While an exclusive one is in flight, no other batch has the key.
type keyClaim struct {
	key       memory.Key
	exclusive bool
}

// A run is the requests of a batch that ask the same of one key. The script reads and writes the key
// once for them all.
type run struct {
	address
	op       *op
	rank     int // of the op in the batch
	turn     int // how many runs of its stage come before it on its key
	requests []*request
}

// loneRun returns a run that does the op once and belongs to no request.
func loneRun(o *op, p *partition, name string) *run {
	return &run{address: address{key: p.prefix + name, partition: p}, op: o, requests: make([]*request, 1)}
}

// fold turns requests into runs, ordered so that those that differ only in key are neighbours. Settling
// goes first: it states how many slots are held, which a take in the same batch then adds to. Apart from
// that, each key's requests keep their order.
func fold(requests []*request) []*run {
	type runID struct {
		stage int
		key   memory.Key
	}
	var (
		ops   []*op
		ranks = map[op]int{}
		rank  int
		byID  = make(map[runID]*run, len(requests))
		room  = make([]run, len(requests))
		runs  = make([]*run, 0, len(requests))
	)
	for i, r := range requests {
		if r.statesSlots() {
			r.countSlots()
		}
		if len(ops) == 0 || *ops[rank] != r.op {
			var known bool
			if rank, known = ranks[r.op]; !known {
				rank, ranks[r.op] = len(ops), len(ops)
				ops = append(ops, new(r.op))
			}
		}
		id, turn := runID{ops[rank].stage(), r.hash}, 0
		if last := byID[id]; last != nil && last.rank == rank {
			last.requests = append(last.requests, r)
			continue
		} else if last != nil {
			turn = last.turn + 1
		}
		room[i] = run{address: r.address, op: ops[rank], rank: rank, turn: turn, requests: requests[i : i+1 : i+1]}
		byID[id], runs = &room[i], append(runs, &room[i])
	}
	slices.SortStableFunc(runs, func(a, b *run) int {
		return cmp.Or(a.op.stage()-b.op.stage(), a.turn-b.turn, a.rank-b.rank, len(a.requests)-len(b.requests))
	})
	return runs
}

func (o *op) stage() int {
	if o.verb.settles() {
		return 0
	}
	return 1
}

// load gives the batch its runs: in one call of the script if together, and otherwise in one for each
// partition.
func (b *batch) load(runs []*run, together bool) *batch {
	if b.runs = runs; together {
		b.calls = []scriptCall{{runs[0].partition.lane.partitions[0], runs}}
		return b
	}
	slices.SortStableFunc(runs, func(a, b *run) int { return cmp.Compare(a.partition.prefix, b.partition.prefix) })
	for len(runs) > 0 {
		n := 1
		for n < len(runs) && runs[n].partition == runs[0].partition {
			n++
		}
		b.calls, runs = append(b.calls, scriptCall{runs[0].partition, runs[:n]}), runs[n:]
	}
	return b
}
