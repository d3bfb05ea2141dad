package webtest

import (
	"net/http"

	"github.com/gin-gonic/gin"
	echov4 "github.com/labstack/echo/v4"
	echov5 "github.com/labstack/echo/v5"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/echolimit"
	"github.com/sluice/sluice/echolimit/echo5"
	"github.com/sluice/sluice/ginlimit"
	"github.com/sluice/sluice/httplimit"
)

type shedRule = sluice.ShedRule[any, func(http.ResponseWriter, error)]

// shedKits has, for each kit's name, ShedWith, or Shed if the rule is nil.
var shedKits = map[string]func(*shedRule) middleware{
	"gin": adaptShed(ginlimit.Shed, ginlimit.ShedWith, func(f func(http.ResponseWriter, error)) func(*gin.Context, error) {
		return func(c *gin.Context, err error) { f(c.Writer, err) }
	}),
	"echo4": adaptShed(echolimit.Shed, echolimit.ShedWith, func(f func(http.ResponseWriter, error)) func(echov4.Context, error) error {
		return func(c echov4.Context, err error) error { f(c.Response(), err); return nil }
	}),
	"echo5": adaptShed(echo5.Shed, echo5.ShedWith, func(f func(http.ResponseWriter, error)) func(*echov5.Context, error) error {
		return func(c *echov5.Context, err error) error { f(c.Response(), err); return nil }
	}),
	"http": adaptShed(httplimit.Shed, httplimit.ShedWith, func(f func(http.ResponseWriter, error)) func(http.ResponseWriter, *http.Request, error) {
		return func(w http.ResponseWriter, _ *http.Request, err error) { f(w, err) }
	}),
}

func adaptShed[C, H, M any](shed func() M, shedWith func(sluice.ShedRule[C, H]) M, onRefused func(func(http.ResponseWriter, error)) H) func(*shedRule) middleware {
	return func(r *shedRule) middleware {
		if r == nil {
			return shed()
		}
		rule := sluice.ShedRule[C, H]{Shedder: r.Shedder, Route: restore[C](r.Route), Key: restore[C](r.Key), Priority: restore[C](r.Priority), Skip: restore[C](r.Skip)}
		if r.OnRefused != nil {
			rule.OnRefused = onRefused(r.OnRefused)
		}
		return shedWith(rule)
	}
}

func (k kit) shed(r *shedRule) middleware { return shedKits[k.name](r) }

// shedding returns an application that serves h behind a new Shedder.
func (k kit) shedding(config core.ShedderConfig, h handler) (http.Handler, *core.Shedder) {
	shedder := core.MustNewShedder(config)
	return k.app(h, nil, k.shed(&shedRule{Shedder: shedder})), shedder
}
