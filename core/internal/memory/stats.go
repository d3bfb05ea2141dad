package memory

import "sync/atomic"

// Stats are a table's totals.
type Stats struct {
	Admitted, Refused, Evicted uint64
	Keys                       int // in the shape of limit that has the most
}

// CountOutcome counts a request as admitted or refused. The counters live in the shards, so that no
// cache line is shared by all keys.
func (t *Table) CountOutcome(key Key, admitted bool) {
	sh := t.shard(key)
	sh.mu.Lock()
	sh.count(admitted)
	sh.mu.Unlock()
}

func (sh *shard) count(admitted bool) {
	if admitted {
		sh.admitted++
	} else {
		sh.refused++
	}
}

// Outcomes returns Stats.Admitted and Stats.Refused without sweeping the table.
func (t *Table) Outcomes() (admitted, refused uint64) {
	for key := range t.shardMask + 1 {
		if sh := t.shardIfMade(key); sh != nil {
			sh.mu.Lock()
			admitted, refused = admitted+sh.admitted, refused+sh.refused
			sh.mu.Unlock()
		}
	}
	return admitted, refused
}

// Stats adds up the shards. It sweeps them on the way, holding a lock for one segment at a time, so
// that Keys leaves out what expired over a second ago.
func (t *Table) Stats() Stats {
	var total Stats
	for key := range t.shardMask + 1 {
		for hash, done := uint64(0), t.shardIfMade(key) == nil; !done; {
			sh := t.lock(key)
			hash = sh.sweep(hash)
			if done = hash == 0; done {
				total.Admitted += sh.admitted
				total.Refused += sh.refused
				total.Evicted += sh.evicted
			}
			sh.mu.Unlock()
		}
	}
	for _, keys := range t.shapeCounts.Range {
		total.Keys = max(total.Keys, int(keys.(*atomic.Int64).Load()))
	}
	return total
}
