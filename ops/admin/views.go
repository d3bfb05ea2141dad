package admin

import (
	"crypto/rand"
	"slices"
	"sync"
	"time"
)

const (
	maxViews    = 128
	viewExpires = time.Hour
)

// A view is what the page shows after a form: a search, and what was done.
type view struct {
	Search string
	Notice *notice
}

// A notice confirms a change, or says why there was none.
type notice struct {
	Tone tone
	Text string
}

// views keeps the latest views under random ids. A redirect carries the id, so that no key ends up in an access
// log or a browser's history.
type views struct {
	mu    sync.Mutex
	saved []savedView // oldest first
}

type savedView struct {
	view
	id string
	at time.Time
}

func (vs *views) save(v view) (id string) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if len(vs.saved) == maxViews {
		vs.saved = slices.Delete(vs.saved, 0, 1)
	}
	id = rand.Text()
	vs.saved = append(vs.saved, savedView{v, id, time.Now()})
	return id
}

// load gives a view's notice only once, since after a reload it might no longer be true.
func (vs *views) load(id string) (v view, ok bool) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	vs.saved = slices.DeleteFunc(vs.saved, func(s savedView) bool { return time.Since(s.at) > viewExpires })
	i := slices.IndexFunc(vs.saved, func(s savedView) bool { return s.id == id })
	if i < 0 {
		return v, false
	}
	v, vs.saved[i].Notice = vs.saved[i].view, nil
	return v, true
}
