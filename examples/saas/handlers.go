package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/core"
)

// accounts stands in for a database, by API key.
var accounts = map[string]struct{ name, plan string }{
	"demo-free":     {"acme", "free"},
	"demo-pro":      {"globex", "pro"},
	"demo-internal": {"batch", "internal"},
}

// identify stores what the rules file calls value:account and value:plan.
func identify(c *gin.Context) {
	if account, ok := accounts[c.GetHeader("X-Api-Key")]; ok {
		c.Set("account", account.name)
		c.Set("plan", account.plan)
	}
}

func requireAccount(c *gin.Context) {
	if c.GetString("account") == "" {
		c.AbortWithStatusJSON(http.StatusUnauthorized, gin.H{"error": "a valid X-Api-Key is needed"})
	}
}

// priority serves those who pay first, when the server cannot serve everyone.
func priority(c *gin.Context) core.Priority {
	if c.GetString("plan") == "pro" {
		return core.PriorityHigh
	}
	return core.PriorityNormal
}

func search(c *gin.Context) { c.JSON(http.StatusOK, []string{"anvil", "rocket"}) }

// recommend answers with an empty list when the upstream fails, and at once while it is fused.
func recommend(client *http.Client, url string) gin.HandlerFunc {
	return func(c *gin.Context) {
		items, err := fetchList(c.Request.Context(), client, url)
		if err != nil {
			items = []string{}
		}
		c.JSON(http.StatusOK, items)
	}
}

func fetchList(ctx context.Context, client *http.Client, url string) (items []string, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, errors.New(resp.Status)
	}
	err = json.NewDecoder(resp.Body).Decode(&items)
	return items, err
}
