// Package core decides whether work may go ahead. It knows nothing of HTTP.
//
// A [Limiter] checks a [Policy] for a key and returns a [Permit]:
//
//	limiter := core.MustNew(core.Config{Policy: core.Policy{core.PerSecond(10)}})
//
//	permit, err := limiter.Acquire(ctx, core.Request{Key: account})
//	if err != nil {
//		return err // a *RefusedError says when to come back
//	}
//	defer permit.Release()
//
// # Limits
//
// [TokenBucket], [LeakyBucket], [FixedWindow] and [SlidingWindow] bound how fast a key may come in.
// [Semaphore] bounds how many of its requests run at once. A policy combines them: all pass, or none
// is charged.
//
// # Usage
//
// What a key has used belongs to the limiter's name, the key and the limit's shape: its kind, period,
// alignment and whether it is a shadow. It does not belong to the plan or the number. So when a key
// changes plan, or [Limiter.Update] changes a number, usage carries over. A bucket's is capped
// at the new limit.
//
// # Stores
//
// A Limiter keeps its state in memory, bounded by [Config].MaxKeys. It starts no goroutine and needs
// no closing. With a [Store] from package redisstore the same limits hold across processes.
//
// # Overload
//
// A limit that is safe today buries a service whose database has slowed down. A [Shedder] finds how
// much the service can bear right now, and needs no numbers.
//
// # Testing
//
// There is no clock to inject. Create the Limiter inside a [testing/synctest] bubble and sleep.
package core
