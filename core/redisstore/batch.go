package redisstore

import (
	"cmp"
	"slices"
)

// A run is the requests of a batch that ask the same of one key. The script reads and writes the key
// once for them all.
type run struct {
	op       *op
	rank     int // of the op in the batch
	turn     int // how many runs of its stage come before it on its key
	key      string
	requests []*request

	// The reply.
	err     error
	now     int64
	value   string
	charged []any // how many times each stateful limit was charged
}

// fold turns a batch into runs, ordered so that those that differ only in key are neighbours. Settling
// goes first: it states how many slots are held, which a take in the same batch then adds to. Apart from
// that, each key's requests keep their order.
func fold(batch []*request) []*run {
	type runID struct {
		stage int
		key   string
	}
	var (
		ops   []*op
		ranks = map[op]int{}
		rank  int
		byID  = make(map[runID]*run, len(batch))
		room  = make([]run, len(batch))
		runs  = make([]*run, 0, len(batch))
	)
	for i, r := range batch {
		if !r.prepare() {
			continue
		}
		if len(ops) == 0 || *ops[rank] != r.op {
			var known bool
			if rank, known = ranks[r.op]; !known {
				rank, ranks[r.op] = len(ops), len(ops)
				ops = append(ops, new(r.op))
			}
		}
		id, turn := runID{ops[rank].stage(), r.key}, 0
		if last := byID[id]; last != nil && last.rank == rank {
			last.requests = append(last.requests, r)
			continue
		} else if last != nil {
			turn = last.turn + 1
		}
		room[i] = run{op: ops[rank], rank: rank, turn: turn, key: r.key, requests: batch[i : i+1 : i+1]}
		byID[id], runs = &room[i], append(runs, &room[i])
	}
	slices.SortStableFunc(runs, func(a, b *run) int {
		return cmp.Or(a.op.stage()-b.op.stage(), a.turn-b.turn, a.rank-b.rank, len(a.requests)-len(b.requests))
	})
	return runs
}

func (o *op) stage() int {
	if o.verb == settle {
		return 0
	}
	return 1
}
