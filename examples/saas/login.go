package main

import (
	"crypto/subtle"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ginlimit"
)

var loginPolicy = core.Policy{core.SlidingWindow(3, time.Minute).Ban(5*time.Minute, 24*time.Hour)}

// lockout counts failed logins by address, so that nobody can lock another customer out.
func lockout(logins *core.Limiter) gin.HandlerFunc {
	return ginlimit.New(ginlimit.Rule{
		Limiter:    logins,
		Settle:     ginlimit.FailuresOnly,
		OnAdmitted: func(c *gin.Context, permit *core.Permit) { c.Set("attempts left", permit.Usage().Remaining) },
	})
}

func (t *customers) login(c *gin.Context) {
	row, found := t.find(named(c.PostForm("name")))
	if !found || subtle.ConstantTimeCompare([]byte(c.PostForm("password")), []byte(row.password)) == 0 {
		c.JSON(http.StatusUnauthorized, gin.H{"error": "wrong name or password", "attempts_left": c.GetInt("attempts left")})
		return
	}
	c.JSON(http.StatusOK, gin.H{"api_key": row.apiKey})
}
