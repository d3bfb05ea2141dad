package shedhttp

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// maxPatterns bounds the cache of names. Only a router that invents patterns per request reaches it.
const maxPatterns = 10_000

// methods are those that name a route. A client can invent any other, so all others are named OTHER.
var methods = [...]string{
	http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodHead, http.MethodOptions, "OTHER",
}

// routeNames makes a route's default name, such as "GET /users/:id". It caches them, so that a request
// allocates none. The zero value is ready to use.
type routeNames struct {
	byPattern sync.Map // of *[len(methods)]string
	len       atomic.Int32
}

func (n *routeNames) of(method, pattern string) string {
	i := slices.Index(methods[:], method)
	if i < 0 {
		i = len(methods) - 1
	}
	if names, ok := n.byPattern.Load(pattern); ok {
		return names.(*[len(methods)]string)[i]
	}
	path := pattern
	if slash := strings.IndexByte(pattern, '/'); slash > 0 { // a ServeMux pattern may start with a method
		path = pattern[strings.LastIndexAny(pattern[:slash], " \t")+1:]
	}
	var names [len(methods)]string
	for i, method := range methods {
		names[i] = method + " " + path
	}
	if n.len.Load() < maxPatterns {
		n.len.Add(1)
		n.byPattern.Store(strings.Clone(pattern), &names)
	}
	return names[i]
}
