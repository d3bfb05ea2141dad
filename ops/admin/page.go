package admin

import (
	"cmp"
	"crypto/sha256"
	_ "embed" // for the page
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"
)

const shownCircuits = 100 // of one transport

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	style string

	// The page has no script, loads nothing, and cannot be framed.
	contentPolicy = func() string {
		sum := sha256.Sum256([]byte(style))
		return "default-src 'none'; img-src data:; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
			"'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
	}()

	pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(style) },
		"count":  groupDigits,
		"clock":  func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"urgent": mostUrgent,
	}).Parse(pageText))
)

// A page is the status, and what came of the form that was sent.
type page struct {
	status
	Form            request
	Standing        *standing
	Notice, Problem string
}

// servePage answers a form with the page itself. Forms then need no address, and so the handler needs
// no knowledge of where it is mounted.
func (h *handler) servePage(w http.ResponseWriter, r *http.Request) {
	if err := allow(w, r, http.MethodGet, http.MethodHead, http.MethodPost); err != nil {
		writeError(w, err)
		return
	}
	var p page
	code := http.StatusOK
	if r.Method == http.MethodPost {
		if err := h.submit(r, &p); err != nil {
			p.Problem, code = err.Error(), statusOf(err)
		}
	}
	p.status = h.status()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Referrer-Policy", "same-origin") // under no-referrer, a form's Origin is "null"
	w.WriteHeader(code)
	_ = pageTemplate.Execute(w, p) // a client that has gone needs no answer
}

func (h *handler) submit(r *http.Request, p *page) error {
	if err := r.ParseForm(); err != nil {
		return badBody(err)
	}
	field := r.PostForm.Get
	key := field("key") + strings.TrimSpace(field("typed_key")) // a pasted space would find a client that has used nothing
	p.Form = request{
		Limiter: field("limiter"), client: client{key, field("address")}, Plan: field("plan"),
		Transport: field("transport"), Circuit: field("circuit"), State: field("state"),
	}
	action, ok := actions[field("do")]
	if !ok {
		return fail(http.StatusBadRequest, "the form names no action; the API is at api/lookup, api/reset and api/circuit")
	}
	answer, err := action(h, r.Context(), p.Form)
	if err != nil {
		return err
	}
	p.Standing, _ = answer.(*standing)
	p.Notice = map[string]string{"reset": "The client's usage has been reset.", "circuit": "The circuit has been set."}[field("do")]
	return nil
}

// groupDigits writes a count, or what a pointer to one has, as 1,234,567.
func groupDigits(n any) string {
	text := fmt.Sprint(reflect.Indirect(reflect.ValueOf(n)))
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// mostUrgent puts the circuits that are forced or not closed first, and leaves out what does not fit.
func mostUrgent(circuits []circuitStatus) []circuitStatus {
	calm := func(c circuitStatus) int {
		switch {
		case c.Forced:
			return 0
		case c.State != "closed":
			return 1
		default:
			return 2
		}
	}
	sorted := slices.SortedStableFunc(slices.Values(circuits), func(a, b circuitStatus) int { return cmp.Compare(calm(a), calm(b)) })
	return sorted[:min(len(sorted), shownCircuits)]
}
