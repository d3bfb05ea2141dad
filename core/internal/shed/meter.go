package shed

import "time"

const (
	instant     = time.Millisecond       // an answer this quick, such as a 429, has met no backend
	minLatency  = 3 * time.Millisecond   // below this, latency is neither good news nor bad
	minPatience = 100 * time.Millisecond // a client that hangs up sooner was not driven to it

	// A straggler, such as a stream or a long poll, stops counting against the limit. It is older
	// than stragglerAge, and than stragglerFactor times the mean of about recentWindow latencies.
	stragglerAge    = 500 * time.Millisecond
	stragglerFactor = 10
	recentWindow    = 16
	// One that lasts this many times longer still, while later requests come and go, was in no
	// queue, and is not measured either.
	streamFactor = 4
	// While no request ends, the age grows with the stall divided by this, so ever fewer are let in.
	stallFactor = 4

	settledShare = 8 // a round starts once those admitted before it fill at most 1/8 of the limit
)

// A meter chooses which requests are worth measuring, and sums them up for the algorithm.
type meter struct {
	now         time.Duration
	flight      flight
	stragglers  int           // in flight, but no longer listed there
	recent      time.Duration // the mean of the latest latencies
	overtaker   uint64        // the highest-numbered slot to have ended before it straggled
	lastOnTime  uint64        // and to have been timed and on time
	lastOnset   uint64        // the first slot of the latest pile-up
	lastEnd     time.Duration // of any request
	lastRefusal time.Duration // 0 if there has been none

	sample   sample
	round    round
	ramp     ramp
	settling bool // the round is waiting for the requests of the last limit to leave
}

// A ramp is the first half of a pile-up: the requests that met the smaller crowds.
type ramp struct {
	round
	onset    stamp // of the first request to run late
	maxCrowd int
}

// An observation is what the end of one request tells.
type observation struct {
	latency time.Duration
	onTime  bool
	lost    bool // its client had gone
	telling bool // it belongs in a round
	timed   bool // it is slow enough to say what is normal
}

func (m *meter) admit(s *Slot) {
	m.flight.add(s, m.now)
	m.sample.offer(s)
	m.round.admitted++
}

func (m *meter) turnedAway() { m.round.turnedAway, m.lastRefusal = true, m.now }

func (m *meter) stragglerAfter() time.Duration { return max(stragglerAge, stragglerFactor*m.recent) }

func (m *meter) dropStragglers() {
	age := max(m.stragglerAfter(), (m.now-m.lastEnd)/stallFactor)
	for m.recent > 0 && m.flight.oldest != nil && m.now-m.flight.oldest.start > age {
		m.flight.oldest.leftAt = m.flight.admitted
		m.sample.straggle(m.flight.oldest)
		m.flight.remove(m.flight.oldest, false)
		m.stragglers++
	}
}

func (m *meter) observe(s *Slot, how ending) observation {
	m.round.departures++
	m.lastEnd = m.now
	if !s.listed {
		m.stragglers--
	}
	o := observation{latency: m.now - s.start, lost: how == hungUp}
	if how == detached || o.latency <= instant || o.lost && o.latency < minPatience {
		return o
	}
	o.timed = o.latency > minLatency
	if s.listed {
		m.overtaker = max(m.overtaker, s.number)
	} else if m.wasStream(s, o) {
		return o
	}
	if m.recent == 0 {
		m.recent = o.latency
	}
	m.recent += (min(o.latency, m.stragglerAfter()) - m.recent) / recentWindow
	o.telling = true
	return o
}

// wasStream reports whether a straggler's time says nothing of a queue, given who overtook it.
func (m *meter) wasStream(s *Slot, o observation) bool {
	return s.number < m.overtaker && o.latency > streamFactor*m.stragglerAfter() ||
		s.number < m.lastOnset && s.leftAt < m.overtaker || // it began before the trouble
		s.number < m.lastOnTime && !o.lost // the service was quick meanwhile, and its client content
}

// settle puts off the next round until the requests now in flight have mostly left.
func (m *meter) settle() {
	m.flight.markVeterans()
	m.settling = true
}

func (m *meter) settled(limit int) bool { return m.flight.veterans <= limit/settledShare }

// startRamp begins a round at once, and splits the pile-up that began at the onset between that
// round and the ramp.
func (m *meter) startRamp(limit int) {
	onset := m.ramp.onset
	m.lastOnset = onset.number
	m.ramp = ramp{onset: onset, maxCrowd: (onset.crowd + max(limit, m.flight.count)) / 2}
	m.settling, m.round = false, round{start: m.now}
}

// record files an observation, and reports whether it went into the round.
func (m *meter) record(s *Slot, o observation, limit int) bool {
	switch {
	case s.number < m.ramp.onset.number:
	case s.crowd <= m.ramp.maxCrowd && m.flight.count > m.ramp.maxCrowd:
		m.ramp.add(s, o)
	case !m.settling:
		m.round.add(s, o)
		return true
	case m.settled(limit):
		m.settling, m.round = false, round{start: m.now}
	}
	return false
}

func (m *meter) endRound() reading {
	r := m.round.reading()
	m.round = round{start: m.now}
	return r
}
