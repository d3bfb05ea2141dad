// Package lazy puts off allocating a limiter's large parts until they are used. A rules file can have
// thousands of limiters, most of which never see a waiter, or even a key.
package lazy

import "sync/atomic"

// A Value is a T that takes no memory until Get is first called. It is safe for concurrent use.
type Value[T any] struct{ made atomic.Pointer[T] }

// Get returns the T, which starts as the zero T.
func (v *Value[T]) Get() *T {
	if v.made.Load() == nil {
		v.made.CompareAndSwap(nil, new(T))
	}
	return v.made.Load()
}

// Peek returns the T, or nil if Get has never been called.
func (v *Value[T]) Peek() *T { return v.made.Load() }
