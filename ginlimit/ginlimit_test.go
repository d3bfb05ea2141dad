package ginlimit_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ginlimit"
)

// What all four middleware packages have in common is tested in internal/testkit/webtest.

func TestRefusalReachesTheLogger(t *testing.T) {
	var status int
	var err error
	r := gin.New()
	r.Use(func(c *gin.Context) {
		c.Next()
		status, err = c.Writer.Status(), c.Errors.Last()
	})
	r.GET("/", ginlimit.PerIP(core.Blocked()), func(*gin.Context) { t.Error("the handler ran") })
	if get(r, "/"); status != http.StatusTooManyRequests || !errors.Is(err, core.ErrLimited) {
		t.Errorf("the logger saw %d, %v", status, err)
	}
}

func TestAbortWithoutAStatusIsNotRefunded(t *testing.T) {
	r := gin.New()
	logins := core.MustNew(core.Config{Policy: core.Policy{core.PerHour(1)}})
	r.GET("/", ginlimit.New(ginlimit.Rule{Limiter: logins, Settle: ginlimit.FailuresOnly}), (*gin.Context).Abort)
	if get(r, "/"); get(r, "/").Code != http.StatusTooManyRequests {
		t.Error("the first call was refunded")
	}
}
