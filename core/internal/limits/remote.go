package limits

// What follows is for a store that changes states somewhere else, where it must be told numbers in
// place of calling methods, and that is sent back only the last state of several.

// BacklogRoom returns the longest backlog at which a bucket admits the cost, and false if none does.
func (s *Spec) BacklogRoom(cost, patience int64) (Span, bool) {
	room := s.less(s.full, s.TimeFor(cost))
	if s.Kind == Leaky && !s.Shadow && patience < room.Ns {
		room = Span{Ns: patience}
	}
	return room, cost <= s.capacity
}

// ExactBelow returns the count below which a sliding window merges no records.
func (s *Spec) ExactBelow() int64 {
	if s.N > exactUpTo {
		return 0
	}
	return exactUpTo
}

// Renumbered returns the bucket of the same shape that has these numbers, or an error if there is none.
func (s *Spec) Renumbered(n, capacity int64) (*Spec, error) {
	if n == s.N && capacity == s.capacity {
		return s, nil
	}
	d := s.Def
	if d.N = n; d.Kind == Token {
		d.Burst = capacity
	} else {
		d.Queue = capacity - 1
	}
	if err := d.Validate(); err != nil {
		return nil, err
	}
	return compile(d, s.Name, s.ID), nil
}

// Rewind turns a reading into that from before the last few charges, all of one cost and one instant.
func (s *Spec) Rewind(r *Reading, charges, cost int64) {
	switch {
	case charges == 0:
	case s.isBucket():
		backlog := s.less(r.backlog(), s.TimeFor(charges*cost))
		r.Full, r.Count, r.Next = backlog.Ns, backlog.Spare, backlog.Ns
	case s.Kind == Semaphore:
		r.Count -= charges
	default:
		r.Count -= charges * cost
	}
}
