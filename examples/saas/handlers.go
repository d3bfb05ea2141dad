package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/core"
)

// priority serves those who pay first, when the server cannot serve everyone.
func priority(c *gin.Context) core.Priority {
	if caller(c).plan == "pro" {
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
