package shed

import "time"

const (
	sampleSize   = 32 // requests timed for one estimate of the normal latency,
	sampleQuorum = 24 // of which so many must have ended
	sampleSpares = 8  // stragglers that it replaces; if there are more, they are what is normal here
)

// A sample times a few requests. They are chosen as they start and not as they end, or the quick
// ones would be over-represented whenever the load is growing.
type sample struct {
	completed                 uint64 // earlier samples; a slot in this one is marked with the next number
	taken, finished, replaced int
	spent                     time.Duration // the sum of the end times less the sum of the start times
}

func (m *sample) offer(s *Slot) {
	s.sample = 0
	if m.taken < sampleSize {
		s.sample = m.completed + 1
		m.taken++
		m.spent -= s.start
	}
}

func (m *sample) holds(s *Slot) bool { return s.sample == m.completed+1 }

// drop takes s out, to be replaced by a later request.
func (m *sample) drop(s *Slot) {
	if m.holds(s) {
		s.sample = 0
		m.taken--
		m.spent += s.start
	}
}

// straggle drops s if stragglers are still few.
func (m *sample) straggle(s *Slot) {
	if m.holds(s) && m.replaced < sampleSpares {
		m.replaced++
		m.drop(s)
	}
}

// finish notes the end of s, which is dropped unless it is timed. Once enough have ended it returns
// the mean latency, counting the rest as if they ended now, and starts afresh.
func (m *sample) finish(s *Slot, timed bool, now time.Duration) (mean time.Duration, done bool) {
	if !timed && m.holds(s) {
		m.replaced = max(m.replaced-1, 0) // among quick answers, stragglers are not what is normal
		m.drop(s)
	}
	if !m.holds(s) {
		return 0, false
	}
	m.finished++
	m.spent += now
	if m.taken < sampleSize || m.finished < sampleQuorum {
		return 0, false
	}
	mean = (m.spent + time.Duration(m.taken-m.finished)*now) / sampleSize
	*m = sample{completed: m.completed + 1}
	return mean, true
}
