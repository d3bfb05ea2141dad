package limits

import "slices"

// A sliding window logs when each admission stops counting. A large one merges admissions that are
// close together and keeps the later time, so it may refuse a little early but never admits too many.

const (
	exactUpTo  = 32 // the largest window that logs every admission
	resolution = 30 // a larger one keeps one record for each 1/30 of its period
)

// A Record is cost that counts until a time.
type Record struct{ Until, Cost int64 }

// MergeInterval returns the length of the stretches of time, counted from the clock's zero, within which
// a sliding window merges its records.
func (c *Compiled) MergeInterval(count int64) int64 {
	if c.N <= exactUpTo && count < exactUpTo {
		return 1
	}
	return max(int64(c.Per)/resolution, 1)
}

func (st *State) log() []Record {
	if st.Extra == nil {
		return nil
	}
	return st.Extra.Log
}

func (st *State) dropExpired(now int64) {
	expired := 0
	for _, r := range st.log() {
		if r.Until > now && st.Count > 0 {
			break
		}
		st.uncount(now, r.Cost)
		expired++
	}
	if expired > 0 {
		st.Extra.Log = slices.Delete(st.Extra.Log, 0, expired)
	}
}

// freedAt returns when at least the given cost has stopped counting.
func (st *State) freedAt(cost int64) int64 {
	for _, r := range st.log() {
		if cost -= r.Cost; cost <= 0 {
			return r.Until
		}
	}
	return st.Until
}

func (c *Compiled) record(st *State, now, cost int64) {
	if st.Extra == nil {
		st.Extra = new(Extra)
	}
	log, until, interval := st.Extra.Log, max(st.Until, now+int64(c.Per)), c.MergeInterval(st.Count)
	if last := len(log) - 1; last >= 0 && log[last].Until >= until-until%interval {
		log[last] = Record{until, log[last].Cost + cost}
	} else {
		st.Extra.Log = append(st.Extra.Log, Record{until, cost})
	}
	st.Until = until
	st.Count += cost
}

// unrecord takes cost out of the record that it went into, which may since have grown later.
func (c *Compiled) unrecord(st *State, now, cost, chargedUntil int64) {
	log := st.log()
	i := slices.IndexFunc(log, func(r Record) bool { return r.Until >= chargedUntil })
	if i < 0 || log[i].Until-chargedUntil >= c.MergeInterval(MaxCount) {
		return
	}
	cost = min(cost, log[i].Cost)
	if log[i].Cost -= cost; log[i].Cost == 0 {
		log = slices.Delete(log, i, i+1)
		st.Extra.Log = log
	}
	if len(log) > 0 {
		st.Until = log[len(log)-1].Until
	}
	st.uncount(now, cost)
}
