package ginlimit_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ginlimit"
)

func TestAReroutedRequestDoesNotWaitForItsOwnSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shedder := core.MustNewShedder(core.ShedderConfig{Max: 1})
		r := gin.New()
		r.Use(ginlimit.ShedWith(ginlimit.ShedRule{Shedder: shedder}))
		r.GET("/old", func(c *gin.Context) {
			c.Request.URL.Path = "/new"
			r.HandleContext(c)
		})
		r.GET("/new", func(c *gin.Context) { c.String(http.StatusOK, "%d in flight", shedder.Stats().InFlight) })
		w := httptest.NewRecorder()
		r.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/old", nil))
		if w.Body.String() != "1 in flight" || shedder.Stats().InFlight != 0 {
			t.Errorf("got %d %s; stats are %+v", w.Code, w.Body, shedder.Stats())
		}
	})
}
