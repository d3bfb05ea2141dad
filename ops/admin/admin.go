// Package admin serves a page and a JSON API for a service's operators. The page answers two questions:
// what is happening now, and why is this customer refused. The page and the API can both clear a client's
// usage and force a circuit open or closed.
//
//	handler, err := admin.New(admin.Config{
//		Parts:     ops.Parts{Rules: []*rules.Set{set}},
//		Authorize: admin.BasicAuth("ops", os.Getenv("ADMIN_PASSWORD")),
//	})
//	if err != nil {
//		return err
//	}
//	mux.Handle("/admin/", handler)
//
// The handler works under any prefix, stripped or not. A path that ends in /api/status, /api/lookup,
// /api/reset or /api/circuit is the API, and the rest are the page. The repository's
// docs/operations.md describes both.
package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"

	"github.com/sluice/sluice/ops"
	"github.com/sluice/sluice/ops/internal/roster"
)

const maxBodySize = 64 << 10

// Config describes the handler. Authorize is required.
type Config struct {
	Parts ops.Parts

	// Authorize is asked about every request, and returns nil to allow it. [ErrPasswordNeeded] makes a
	// browser ask for one; any other error is a 403 that does not show it. Only a POST can change
	// anything.
	Authorize func(*http.Request) error

	// Refusals adds the clients that are refused most, also in shadow. That shows their keys, which may
	// be secrets. The default is to show none.
	Refusals *Refusals

	// Terms says which plan or policy a client has with the named limiter, so that a lookup can go by it. The
	// key is the core.Request's, and may be of a client that does not exist. Return the zero Terms for "not
	// known". The context ends after three seconds. The default is to go by a refusal of the last minute, or else
	// to show the usage against each plan.
	Terms func(ctx context.Context, limiter, key string) (Terms, error)
}

type handler struct {
	roster    *roster.Roster
	authorize func(*http.Request) error
	refusals  *Refusals
	terms     func(ctx context.Context, limiter, key string) (Terms, error)
	history   *history
	views     views
	origins   http.CrossOriginProtection
}

// New returns the handler, or an error that names the field at fault. From then on it reads the parts'
// counters every five seconds, for its charts. That ends when the handler is garbage, so it needs no Close.
func New(cfg Config) (http.Handler, error) {
	if cfg.Authorize == nil {
		return nil, errors.New("admin: Config.Authorize is nil; whoever reaches the page can lift limits and cut off upstreams")
	}
	r, err := roster.New(cfg.Parts)
	if err != nil {
		return nil, fmt.Errorf("admin: Config.%w", err)
	}
	return &handler{roster: r, authorize: cfg.Authorize, refusals: cfg.Refusals, terms: cfg.Terms, history: startHistory(r)}, nil
}

// MustNew is like [New], but panics on a bad Config.
func MustNew(cfg Config) http.Handler {
	h, err := New(cfg)
	if err != nil {
		panic(err)
	}
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", contentPolicy)
	if err := h.admit(w, r); err != nil {
		writeError(w, err)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBodySize)
	if dir, name := path.Split(r.URL.Path); path.Base(dir) == "api" && isEndpoint(name) {
		h.serveAPI(w, r, name)
	} else {
		h.servePage(w, r)
	}
}

func (h *handler) admit(w http.ResponseWriter, r *http.Request) error {
	if err := h.origins.Check(r); err != nil {
		return fail(http.StatusForbidden, "%v", err)
	}
	switch err := h.authorize(r); {
	case errors.Is(err, ErrPasswordNeeded):
		w.Header().Set("WWW-Authenticate", `Basic realm="sluice", charset="UTF-8"`)
		return fail(http.StatusUnauthorized, "a user name and password are needed")
	case err != nil:
		return fail(http.StatusForbidden, "not authorized")
	}
	return nil
}
