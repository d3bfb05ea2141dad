package admin

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
)

const (
	shownLimiters = 100
	shownCircuits = 100 // of one transport
	shownRoutes   = 20  // of one shedder

	// scriptHeader marks a form that web/page.js has sent.
	scriptHeader = "Sluice-Script"
)

var (
	//go:embed web/*.html
	templates embed.FS
	//go:embed web/page.css
	style string
	//go:embed web/page.js
	script string

	// The page runs only its own script and style, asks only its own origin, and cannot be framed.
	contentPolicy = "default-src 'none'; img-src data:; style-src " + hashSource(style) + "; script-src " + hashSource(script) +
		"; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

	pageTemplate = template.Must(template.New("page.html").Funcs(template.FuncMap{
		"style":   func() template.CSS { return template.CSS(style) },
		"script":  func() template.JS { return template.JS(script) },
		"count":   groupDigits,
		"times":   times,
		"rate":    perSecond,
		"span":    span,
		"ago":     ago,
		"clock":   clock,
		"inWords": inWords,
		"trim":    strings.TrimSpace,
		"escape":  url.QueryEscape,
		"anchor":  anchor,
	}).ParseFS(templates, "web/*.html"))
)

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// anchor returns an element's id that is the same in every rendering, whatever the names hold.
func anchor(kind string, names ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", names))
	return fmt.Sprintf("%s-%x", kind, sum[:8])
}

// A page is all that the templates in web show.
type page struct {
	status
	view
	Host          string
	Summary       summary
	Answer        *answer
	ListsRefusals bool
}

// servePage uses no address but "?", so the handler needs no knowledge of where it is mounted.
func (h *handler) servePage(w http.ResponseWriter, r *http.Request) {
	if err := allow(w, r, http.MethodGet, http.MethodHead, http.MethodPost); err != nil {
		writeError(w, err)
		return
	}
	id := r.URL.Query().Get("view")
	if r.Method == http.MethodPost {
		v, err := h.submit(r)
		if err != nil {
			h.render(w, r, statusOf(err), v)
			return
		}
		id = h.views.save(v)
		// A browser must not have the POST in its history, where Reload or Back would repeat it. The script's
		// is in no history, and a redirect might take it to another process.
		if r.Header.Get(scriptHeader) == "" {
			w.Header().Set("Location", "?view="+id)
			w.WriteHeader(http.StatusSeeOther)
			return
		}
		w.Header().Set("Content-Location", "?view="+id)
	}
	v, ok := h.views.load(id)
	if !ok && id != "" {
		v.Notice = &notice{quiet, "That result has expired, or belongs to another process."}
	}
	h.render(w, r, http.StatusOK, v)
}

func (h *handler) render(w http.ResponseWriter, r *http.Request, code int, v view) {
	p := page{view: v, ListsRefusals: h.refusals != nil}
	if strings.TrimSpace(v.Search) != "" {
		p.Answer = h.search(r.Context(), v.Search)
	}
	p.Host, _ = os.Hostname() // the page does without
	p.status = h.status()
	p.Summary = summarize(p.status)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Referrer-Policy", "same-origin") // under no-referrer, a form's Origin is "null"
	w.WriteHeader(code)
	_ = pageTemplate.Execute(w, p) // a client that has gone needs no answer
}

// A fold is a list whose rest the page hides until it is asked for.
type fold[T any] struct {
	First, Rest []T
	Omitted     int
}

func newFold[T any](list []T, first, most int) fold[T] {
	most = min(most, len(list))
	first = min(first, most)
	return fold[T]{list[:first], list[first:most], len(list) - most}
}

// FoldedRefusals returns the refused clients for the page.
func (s status) FoldedRefusals() fold[refusedClient] {
	return newFold(s.Refusals, listedClients, 10*listedClients)
}

// FoldedLimiters returns the limiters for the page, in their own order. Of very many it keeps those that
// refuse, or would, and then the busiest.
func (s status) FoldedLimiters() fold[limiterStatus] {
	byInterest := slices.SortedStableFunc(slices.Values(s.Limiters), func(a, b limiterStatus) int {
		x, y := a.Traffic.Now, b.Traffic.Now
		return cmp.Or(cmp.Compare(y.Refused, x.Refused), cmp.Compare(y.Troubled, x.Troubled),
			trueFirst(a.Blocked, b.Blocked), cmp.Compare(b.Traffic.Peak, a.Traffic.Peak))
	})
	f, shown := newFold(byInterest, shownLimiters, shownLimiters), map[string]bool{}
	for _, l := range f.First {
		shown[l.Name] = true
	}
	f.First = slices.DeleteFunc(slices.Clone(s.Limiters), func(l limiterStatus) bool { return !shown[l.Name] })
	return f
}

// FoldedRoutes returns the limited routes for the page.
func (s shedderStatus) FoldedRoutes() fold[routeStatus] {
	return newFold(s.Routes, shownRoutes, shownRoutes)
}

// A transportCircuit is a circuit and its transport's name, which its form needs.
type transportCircuit struct {
	Transport string
	circuitStatus
}

// FoldedCircuits returns the circuits for the page, with those that are forced or not closed first.
func (t transportStatus) FoldedCircuits() fold[transportCircuit] {
	const first = 5
	var list []transportCircuit
	for _, c := range t.Circuits {
		list = append(list, transportCircuit{t.Name, c})
	}
	slices.SortStableFunc(list, func(a, b transportCircuit) int {
		return cmp.Or(trueFirst(a.Forced, b.Forced), trueFirst(a.State != "closed", b.State != "closed"))
	})
	return newFold(list, first, shownCircuits)
}
