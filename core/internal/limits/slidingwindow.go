package limits

import "slices"

// A sliding window keeps a log of when each admitted cost stops counting. To bound the log, a large
// window merges admissions that are close together and keeps the later time. So it may refuse a little
// early, but never admits too many.

const (
	exactUpTo  = 32 // the largest window that logs every admission
	resolution = 30 // a larger one keeps one record for each 1/30 of its period
)

// A Record is one line of the log: Cost counts against the window until the time Until.
type Record struct{ Until, Cost int64 }

// MergeInterval returns the length of the intervals, counted from the clock's zero, within which a
// window with this count merges its records. It is 1 nanosecond while the window is exact.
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

// record adds an admission to the log, merging it with the last record if both expire in one interval.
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

// unrecord refunds cost from the record that was charged. Merging may since have moved that record's
// time later than chargedUntil, by less than one MergeInterval.
func (c *Compiled) unrecord(st *State, now, cost, chargedUntil int64) {
	log := st.log()
	i := slices.IndexFunc(log, func(r Record) bool { return r.Until >= chargedUntil })
	if i < 0 || log[i].Until-chargedUntil >= c.MergeInterval(MaxCount) {
		return
	}
	c.unrecordAt(st, now, cost, i)
}

// unrecordAt takes up to the cost out of the log's i-th record.
func (c *Compiled) unrecordAt(st *State, now, cost int64, i int) {
	log := st.log()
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
