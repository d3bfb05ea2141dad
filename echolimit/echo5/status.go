package echo5

import (
	"net/http"

	"github.com/labstack/echo/v5"

	"github.com/sluice/sluice/internal/respond"
)

// A statusWatch learns the status that a handler writes. Echo's Response knows it, unless another writer
// stands in front and holds the status back, as those of AutoHandleHEAD and Gzip do. Then a recorder
// goes in front of that one.
type statusWatch struct {
	response *echo.Response  // nil if a writer hides it
	recorder *respond.Writer // nil if the handler writes straight to response
}

// watchStatus starts a watch. A body that begins without a status gets the given one.
func watchStatus(c *echo.Context, status int) (w statusWatch) {
	if w.response, _ = echo.UnwrapResponse(c.Response()); w.response != nil && status != http.StatusOK {
		w.response.Status = status
	}
	if _, direct := c.Response().(*echo.Response); !direct {
		w.recorder = &respond.Writer{ResponseWriter: c.Response(), Status: status}
		c.SetResponse(w.recorder)
	}
	return w
}

// end ends the watch, and reports the status and whether it has been written.
func (w statusWatch) end(c *echo.Context) (status int, written bool) {
	status = http.StatusOK
	if w.response != nil {
		status, written = w.response.Status, w.response.Committed
	}
	if w.recorder == nil {
		return status, written
	}
	if c.Response() == http.ResponseWriter(w.recorder) {
		c.SetResponse(w.recorder.ResponseWriter)
	}
	if w.recorder.Status != http.StatusOK { // a 200 may only mean that the handler set Response.Status itself
		status = w.recorder.Status
	}
	return status, written || w.recorder.Written
}
