package engine

import (
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/clientip"
	"github.com/sluice/sluice/internal/misuse"
)

// This file logs, once for a rule, the mistakes that leave it counting something other than was meant.

const findIt = "check the name, and put the limiter after the middleware that provides it"

type warnings struct {
	noKey, noClient, noPlan misuse.Suspicion
	notProxied              misuse.Suspicion // Client finds only the peer, so Key cannot be ignoring a proxy
}

// noteKey looks at what the rule's Key returned.
func (r *rule[C, H]) noteKey(c C, req *http.Request, key string) {
	if r.noKey.Open() && r.noKey.Confirmed(key == "" || strings.Contains(key, noRoute)) {
		message := "sluice: no request has had this rule's key, so it counts by address; " + findIt
		if key != "" {
			message = "sluice: no request has had a route, so all routes share this rule's key; " +
				"put the limiter after routing or, around a ServeMux, put httplimit.Routes outermost"
		}
		slog.Warn(message, "limiter", r.Limiter.Name(), "requests", misuse.Evidence)
	}
	if r.Client != nil && r.notProxied.Open() {
		r.noteIgnoredClient(c, req, key)
	}
}

// noteIgnoredClient logs a Key that holds the proxy's address although Client knows the client's.
func (r *rule[C, H]) noteIgnoredClient(c C, req *http.Request, key string) {
	peer, _ := clientip.ParseKey(req.RemoteAddr)
	client, ok := clientip.ParseKey(r.Client(c))
	if !ok || client == peer {
		r.notProxied.Confirmed(true)
	} else if key != "" && r.notProxied.Close() && slices.Contains(strings.Split(key, clientip.KeySeparator), peer) {
		slog.Warn("sluice: this rule's Key has the proxy's address, so all its clients share one limit; "+
			"Client does not reach into Key, so put the same function there in place of IP()", "limiter", r.Limiter.Name(), "peer", peer)
	}
}

// noteNoClient is told that the rule's Client returned no address.
func (r *rule[C, H]) noteNoClient() {
	if r.noClient.Confirmed(true) {
		slog.Warn("sluice: this rule's Client has never returned an IP address, so it counts by peer; "+
			"use IP or IPFrom, or put what is no address in Key", "limiter", r.Limiter.Name(), "requests", misuse.Evidence)
	}
}

// notePlan looks at what the rule's Plan returned.
func (r *rule[C, H]) notePlan(plan string) {
	if !r.noPlan.Confirmed(plan == "") {
		return
	}
	if _, plans := r.Limiter.Policies(); len(plans) > 0 {
		slog.Warn("sluice: no request has had a plan, so all get the default policy; if some should, "+findIt,
			"limiter", r.Limiter.Name(), "requests", misuse.Evidence)
	}
}

// badPolicies has the faults that have been logged. They are kept by limiter and not by rule, because Check
// makes its rule anew for each request.
var badPolicies struct {
	sync.Mutex
	logged map[badPolicy]bool
}

type badPolicy struct {
	limiter weak.Pointer[core.Limiter]
	fault   string
}

const maxBadPolicies = 1000

// logBadPolicy logs each fault once, so that one customer's bad row neither floods the log nor hides another's.
func logBadPolicy(limiter *core.Limiter, err error) {
	fault := badPolicy{weak.Make(limiter), err.Error()}
	badPolicies.Lock()
	known := badPolicies.logged[fault]
	if badPolicies.logged == nil || !known && len(badPolicies.logged) >= maxBadPolicies {
		badPolicies.logged = map[badPolicy]bool{}
	}
	badPolicies.logged[fault] = true
	badPolicies.Unlock()
	if !known {
		slog.Error("sluice: a rule's Policy returned a bad policy, whose requests get a 500", "limiter", limiter.Name(), "error", err)
	}
}
