// Package shed is the overload protection behind core.Shedder.
package shed

// A Slot is one admitted request's place among those in flight. Its holder calls
// Release or Detach, once, and then drops the pointer.
type Slot struct{}

// Release frees the slot of a request that has finished.
func (s *Slot) Release() {}

// Detach frees the slot of a request that goes on, such as a stream.
func (s *Slot) Detach() {}
