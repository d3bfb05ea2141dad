// Package misuse notices set-up mistakes that show only in traffic, such as a key that no request has.
package misuse

import "sync/atomic"

// Evidence is how many requests must all point to a mistake before it is logged.
const Evidence = 100

// A Suspicion stays open until one request clears it or enough have confirmed it. After that it costs a
// request one atomic load. The zero Suspicion is open, and it is safe for concurrent use.
type Suspicion struct {
	closed atomic.Bool
	signs  atomic.Int32
}

// Open reports whether requests are still worth looking at.
func (s *Suspicion) Open() bool { return !s.closed.Load() }

// Close ends the suspicion, and reports whether it was open.
func (s *Suspicion) Close() bool { return s.Open() && !s.closed.Swap(true) }

// Confirmed takes note of one request, which either points to the mistake or shows that there is none.
// It returns true once at most: when the first [Evidence] requests have all pointed to it.
func (s *Suspicion) Confirmed(pointsToIt bool) bool { return s.Open() && s.note(pointsToIt) }

func (s *Suspicion) note(pointsToIt bool) bool {
	if pointsToIt && s.signs.Add(1) < Evidence {
		return false
	}
	return s.Close() && pointsToIt
}
