package main

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ops/admin"
)

// A customer is one row of the table. Its numbers are its limits, from its next request on.
type customer struct {
	name, apiKey, password, plan string
	billingDay                   int
	requestsPerMinute            int
	tokensPerMonth               int
}

func (row customer) requests() core.Policy { return core.Policy{core.PerMinute(row.requestsPerMinute)} }

func (row customer) tokens() core.Policy {
	return core.Policy{core.Monthly(row.tokensPerMonth, time.UTC).From(row.billingDay).WarnAt(0.8)}
}

// customers stands in for a database, which would hold hashes of the keys and passwords.
type customers struct {
	mu   sync.Mutex
	rows []customer
}

func newCustomers() *customers {
	return &customers{rows: []customer{
		{"acme", "demo-free", "anvil", "free", 17, 5, 100},
		{"globex", "demo-pro", "magnet", "pro", 31, 6000, 1_000_000},
	}}
}

// update calls change on the first row that matches, and returns that row.
func (t *customers) update(matches func(customer) bool, change func(*customer)) (customer, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range t.rows {
		if matches(t.rows[i]) {
			change(&t.rows[i])
			return t.rows[i], true
		}
	}
	return customer{}, false
}

func (t *customers) find(matches func(customer) bool) (customer, bool) {
	return t.update(matches, func(*customer) {})
}

// terms tells the admin page which policy a customer has with a limiter.
func (t *customers) terms(_ context.Context, limiter, name string) (admin.Terms, error) {
	row, found := t.find(named(name))
	if !found {
		return admin.Terms{}, nil
	}
	policies := map[string]core.Policy{"requests": row.requests(), "tokens": row.tokens()}
	return admin.Terms{Policy: policies[limiter]}, nil
}

func named(name string) func(customer) bool {
	return func(row customer) bool { return row.name == name }
}

// identify stores the caller's row, and what the rules call value:account.
func (t *customers) identify(c *gin.Context) {
	if row, ok := t.find(func(row customer) bool { return row.apiKey == c.GetHeader("X-Api-Key") }); ok {
		c.Set("customer", row)
		c.Set("account", row.name)
	}
}

func requireAccount(c *gin.Context) {
	if c.GetString("account") == "" {
		c.AbortWithStatusJSON(http.StatusUnauthorized, gin.H{"error": "a valid X-Api-Key is needed"})
	}
}

// caller returns the row of a request that has passed requireAccount.
func caller(c *gin.Context) customer { return c.MustGet("customer").(customer) }
