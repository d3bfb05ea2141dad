package main

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ginlimit"
)

// estimate is what an answer is charged until its length is known.
const estimate = 10

// billing holds each customer to the numbers in its row. Requests and tokens have a limiter each, because a
// request's cost is charged to every limit of a policy.
type billing struct {
	customers        *customers
	requests, tokens *core.Limiter
}

func (b *billing) limitRequests() gin.HandlerFunc {
	return ginlimit.New(ginlimit.Rule{
		Limiter: b.requests,
		Key:     ginlimit.Value("account"),
		Policy:  func(c *gin.Context) core.Policy { return caller(c).requests() },
	})
}

func (b *billing) meterTokens() gin.HandlerFunc {
	return ginlimit.New(ginlimit.Rule{
		Limiter: b.tokens,
		Key:     ginlimit.Value("account"),
		Policy:  func(c *gin.Context) core.Policy { return caller(c).tokens() },
		Cost:    func(*gin.Context) int { return estimate },
		Settle:  func(c *gin.Context, _ int) int { return c.GetInt("tokens") },
	})
}

// answer streams the tokens that are asked for. It counts as it goes, so a client that hangs up pays for
// what it was sent.
func answer(c *gin.Context) {
	length, err := strconv.Atoi(c.DefaultQuery("tokens", "30"))
	if err != nil || length < 1 || length > 1000 {
		c.JSON(http.StatusBadRequest, gin.H{"error": "tokens must be from 1 to 1000"})
		return
	}
	c.Header("Content-Type", "text/event-stream")
	words := strings.Fields("a sluice lets through as much as the mill can take")
	for sent := 0; sent < length && c.Request.Context().Err() == nil; sent++ {
		fmt.Fprintf(c.Writer, "data: %s\n\n", words[sent%len(words)])
		c.Writer.Flush()
		c.Set("tokens", sent+1)
		time.Sleep(2 * time.Millisecond) // the model thinks
	}
}

func tokensOf(row customer) core.Request {
	return core.Request{Key: sluice.Key(row.name), Policy: row.tokens()}
}

func (b *billing) usage(c *gin.Context) {
	usages, err := b.tokens.Peek(c.Request.Context(), tokensOf(caller(c)))
	showUsage(c, usages, err)
}

func showUsage(c *gin.Context, usages []core.Usage, err error) {
	if err != nil {
		c.JSON(sluice.Status(err), gin.H{"error": err.Error()})
		return
	}
	month := usages[0]
	c.JSON(http.StatusOK, gin.H{
		"used": month.Used, "included": month.Limit.N(), "overage": max(month.Used-month.Limit.N(), 0),
		"resets_in": month.ResetAfter.Round(time.Second).String(), "estimated": month.Local,
	})
}

// change is for the back office. It can give a customer another quota, and add tokens that were used
// elsewhere or, with a negative number, credit some.
func (b *billing) change(c *gin.Context) {
	var form struct {
		Quota int `form:"quota" binding:"min=0,max=1000000000"`
		Used  int `form:"used"`
	}
	if err := c.ShouldBind(&form); err != nil {
		c.JSON(http.StatusBadRequest, gin.H{"error": err.Error()})
		return
	}
	row, found := b.customers.update(named(c.Param("name")), func(row *customer) {
		row.tokensPerMonth = cmp.Or(form.Quota, row.tokensPerMonth)
	})
	if !found {
		c.JSON(http.StatusNotFound, gin.H{"error": "no such customer"})
		return
	}
	usages, err := b.tokens.Adjust(c.Request.Context(), tokensOf(row), form.Used)
	showUsage(c, usages, err)
}
