package main

import (
	"context"
	"errors"
	"log"
	"math"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ginlimit"
)

// newGateway limits the requests that come in, and passes them to upstream through a breaker.
func newGateway(upstream *url.URL, cfg breaker.Config) (http.Handler, error) {
	transport, err := breaker.NewTransport(nil, cfg)
	if err != nil {
		return nil, err
	}
	proxy := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(upstream) },
		Transport:    transport,
		ErrorHandler: answerError,
	}
	r := gin.New()
	r.Use(ginlimit.PerIP(core.PerSecond(100)))
	r.Any("/*path", gin.WrapH(proxy))
	return r, nil
}

// answerError tells the client why the upstream gave no response. It does not pass on err, which
// names the upstream.
func answerError(w http.ResponseWriter, _ *http.Request, err error) {
	var open *breaker.OpenError
	switch {
	case errors.As(err, &open):
		answerUnavailable(w, open.RetryAfter)
	case errors.Is(err, breaker.ErrBusy):
		answerUnavailable(w, time.Second)
	case errors.Is(err, context.DeadlineExceeded):
		http.Error(w, "the upstream did not answer in time", http.StatusGatewayTimeout)
	case errors.Is(err, context.Canceled): // the client has hung up
		w.WriteHeader(sluice.Status(err))
	default:
		log.Print(err)
		http.Error(w, "the upstream could not be reached", http.StatusBadGateway)
	}
}

func answerUnavailable(w http.ResponseWriter, retryAfter time.Duration) {
	seconds := strconv.Itoa(int(math.Ceil(retryAfter.Seconds())))
	w.Header().Set("Retry-After", seconds)
	http.Error(w, "unavailable: try again in "+seconds+"s", http.StatusServiceUnavailable)
}
