package limits

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/bench/internal/localredis"
	"github.com/sluice/sluice/bench/internal/measure"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ginlimit"
)

const (
	customerCount = 50_000
	redisCallers  = 64 // at once, so that their requests share batches
)

// A customer is what authentication would have loaded. Every contestant reads it.
type customer struct {
	key  string
	rate int
}

// A policyCase is one row of the table: an interface, a store, and the form of the policy.
type policyCase struct {
	through string // "core" or "Gin"
	store   core.Store
	callers int
	policy  func(dst core.Policy, n int) core.Policy
	failed  *atomic.Int64
}

func bucketPolicy(dst core.Policy, n int) core.Policy { return append(dst, core.PerHour(n)) }

func paidPolicy(dst core.Policy, n int) core.Policy {
	return append(dst, core.PerHour(n), core.Monthly(n, time.UTC))
}

// Policies prints what a policy that comes with the request costs beside a fixed one. The same 50,000
// customers call in a random order, and the policy is built anew for each request.
func Policies(out io.Writer) error {
	redis, err := localredis.Start()
	if err != nil {
		return err
	}
	defer redis.Close()

	gin.SetMode(gin.ReleaseMode)
	table := measure.NewTable(out, "A policy that comes with the request",
		"Store", "Through", "Limits", "Fixed", "1 policy", "50,000 policies", "1 / fixed", "50,000 / fixed")
	var failed atomic.Int64
	for _, where := range []struct {
		name    string
		store   core.Store
		callers int
	}{{"memory", nil, 1}, {"Redis, 1 caller", redis.Store, 1}, {fmt.Sprintf("Redis, %d callers", redisCallers), redis.Store, redisCallers}} {
		for _, through := range []string{"core", "Gin"} {
			for i, policy := range []func(core.Policy, int) core.Policy{bucketPolicy, paidPolicy} {
				c := policyCase{through, where.store, where.callers, policy, &failed}
				r := c.compare()
				table.Row(where.name, through, i+1, r[0], r[1], r[2], measure.Ratio(r[1].Ns/r[0].Ns), measure.Ratio(r[2].Ns/r[0].Ns))
				if err := redis.Server.Admin.FlushAll(context.Background()).Err(); err != nil {
					return err
				}
			}
		}
	}
	if failed.Load() > 0 {
		return errors.New("some requests were not admitted")
	}
	return nil
}

func (c policyCase) compare() []measure.Result {
	results := measure.Compare(1, c.contestant(0), c.contestant(1), c.contestant(customerCount))
	for i := range results {
		if c.callers > 1 {
			results[i].Ns /= float64(c.callers * turns)
			results[i].Allocs /= float64(c.callers * turns)
		}
	}
	return results
}

// contestant has its customers bring so many different policies, or none.
func (c policyCase) contestant(policies int) measure.Contestant {
	const rate = 100_000
	customers := make([]customer, customerCount)
	for i := range customers {
		customers[i] = customer{fmt.Sprint("customer-", i), rate + i%max(policies, 1)}
	}
	limiter := core.MustNew(core.Config{Name: fmt.Sprint("api-", policies), Policy: c.policy(nil, rate), Store: c.store, FailClosed: true}) // a decision without Redis must not count
	newCaller := func() func(i int) {
		var current *customer
		var policy func() core.Policy
		if room := make(core.Policy, 0, 2); policies > 0 {
			policy = func() core.Policy { return c.policy(room, current.rate) }
		}
		ask := c.asker(limiter, func() string { return current.key }, policy)
		return func(i int) {
			if current = &customers[i]; !ask() {
				c.failed.Add(1)
			}
		}
	}
	var warming sync.WaitGroup // so that every key and every policy has been seen before
	for first := range redisCallers {
		warming.Go(func() {
			for call, i := newCaller(), first; i < customerCount; i += redisCallers {
				call(i)
			}
		})
	}
	warming.Wait()
	return measure.Contestant{Worker: func(thread int) func() {
		calls := make([]func(), c.callers)
		for i := range calls {
			call, random := newCaller(), rand.New(rand.NewPCG(uint64(thread), uint64(i)))
			calls[i] = func() { call(random.IntN(customerCount)) }
		}
		return together(calls)
	}}
}

// turns is how many requests each of several callers makes in one measured operation.
const turns = 16

// together returns an operation in which all the callers run at once.
func together(calls []func()) func() {
	if len(calls) == 1 {
		return calls[0]
	}
	return func() {
		var wg sync.WaitGroup
		for _, call := range calls {
			wg.Go(func() {
				for range turns {
					call()
				}
			})
		}
		wg.Wait()
	}
}

// asker returns a function that makes one request and reports whether it was admitted. policy may be nil.
func (c policyCase) asker(limiter *core.Limiter, key func() string, policy func() core.Policy) func() bool {
	if c.through == "core" {
		return func() bool {
			req := core.Request{Key: key()}
			if policy != nil {
				req.Policy = policy()
			}
			permit, err := limiter.Acquire(context.Background(), req)
			permit.Release()
			return err == nil
		}
	}
	rule := ginlimit.Rule{Limiter: limiter, Key: func(*gin.Context) string { return key() }}
	if policy != nil {
		rule.Policy = func(*gin.Context) core.Policy { return policy() }
	}
	served, app := false, gin.New()
	app.GET("/", ginlimit.New(rule), func(*gin.Context) { served = true })
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	return func() bool {
		served = false
		clear(w.Header())
		app.ServeHTTP(w, r)
		return served
	}
}
