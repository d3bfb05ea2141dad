package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const findingsOfAKind = 3 // any more are only counted

// A summary answers "what is happening now" in words.
type summary struct {
	Tone     tone
	Headline string
	Findings []finding
	topics   []string // of the headline
}

// A finding is one line of a summary.
type finding struct {
	Tone    tone
	Label   string
	Subject string // the name of the part
	Anchor  string // the id of its place on the page
	Text    string
	Quote   string // an error, or routes, shown as code
}

var gravity = []tone{bad, warn, shadow, quiet, good}

func summarize(st status) summary {
	s := summary{Tone: good, Headline: "All is well"}
	s.addStores(st.Limiters)
	s.addShedders(st.Shedders)
	s.addFiles(st.Files)
	s.addTransports(st.Transports)
	s.addLimiters(st.Limiters)
	s.addBans(st.Refusals)
	slices.SortStableFunc(s.Findings, func(a, b finding) int {
		return cmp.Compare(slices.Index(gravity, a.Tone), slices.Index(gravity, b.Tone))
	})
	if len(s.topics) > 0 {
		topics := inWords(s.topics)
		s.Tone, s.Headline = s.Findings[0].Tone, strings.ToUpper(topics[:1])+topics[1:]
	}
	return s
}

// add takes the findings of one kind, if there are any. With no topic they leave the headline as it is.
func (s *summary) add(topic string, findings ...finding) {
	if len(findings) > 0 && topic != "" {
		s.topics = append(s.topics, topic)
	}
	if more := len(findings) - findingsOfAKind; more > 1 {
		next := findings[findingsOfAKind]
		findings = append(findings[:findingsOfAKind], finding{Tone: next.Tone, Label: next.Label, Text: "and " + groupDigits(more) + " more, below."})
	}
	s.Findings = append(s.Findings, findings...)
}

// are writes "1 circuit is" or "2 circuits are".
func are(n int, noun string) string {
	if n == 1 {
		return plural(n, noun) + " is"
	}
	return plural(n, noun) + " are"
}

func (s *summary) addStores(limiters []limiterStatus) {
	var down []string
	for _, l := range limiters {
		if l.Store == "down" {
			down = append(down, l.Name)
		}
	}
	if len(down) > 0 {
		s.add("the store is down", finding{Tone: bad, Label: "store down", Text: "Not shared between processes: " + inWords(down) +
			". Each process decides alone on its share, or refuses everything where FailClosed is set."})
	}
}

func (s *summary) addShedders(shedders []shedderStatus) {
	var shedding, holding []finding
	for _, sh := range shedders {
		var routes []string
		for _, r := range sh.Routes {
			routes = append(routes, cmp.Or(r.Route, "(no route)"))
		}
		f := finding{Subject: sh.Name, Anchor: anchor("shedder", sh.Name)}
		if routes != nil {
			f.Quote = "Limited: " + inWords(routes)
		}
		switch now := sh.Traffic.Now; {
		case now.Refused+now.Troubled > 0:
			f.Tone, f.Label = bad, "overload"
			f.Text = fmt.Sprintf("is turning away %s: %s refused and %s gave up waiting, with %s in the queue.",
				share(now.Refused+now.Troubled, now, "requests"), roundRate(now.Refused), roundRate(now.Troubled), groupDigits(sh.Queued))
			shedding = append(shedding, f)
		case len(routes) > 0 || sh.Queued > 0:
			f.Tone, f.Label = warn, "holding back"
			f.Text = fmt.Sprintf("has %s in the queue, and is refusing nobody.", groupDigits(sh.Queued))
			holding = append(holding, f)
		}
	}
	s.add("load is being shed", shedding...)
	s.add("load is being held back", holding...)
}

func (s *summary) addTransports(transports []transportStatus) {
	var open, forced, refusing, failing []finding
	for _, t := range transports {
		explained := false // whether a circuit's state accounts for the transport's refusals
		for _, c := range t.Circuits {
			f := finding{Tone: c.Tone(), Label: c.Label(), Subject: c.Key, Anchor: anchor("transport", t.Name)}
			switch {
			case c.Forced && c.State == "open":
				f.Text = "on " + t.Name + " refuses every call until it is released."
				forced = append(forced, f)
			case c.Forced:
				f.Text = "on " + t.Name + " gets every call, even if it is failing, until it is released."
				forced = append(forced, f)
			case c.State != "closed" && c.TimeLeft > 0:
				f.Text = fmt.Sprintf("on %s gets no calls. The next probe is in %s.", t.Name, c.TimeLeft)
				open = append(open, f)
			case c.State != "closed":
				f.Text = "on " + t.Name + " gets only probes, until it has shown that it is back."
				open = append(open, f)
			}
			explained = explained || c.State != "closed"
		}
		now, at := t.Traffic.Now, anchor("transport", t.Name)
		if now.Refused > 0 && !explained {
			refusing = append(refusing, finding{warn, "refusing", t.Name, at, "is refusing " + share(now.Refused, now, "calls") + ".", ""})
		}
		if now.Troubled > 0 {
			failing = append(failing, finding{warn, "failing", t.Name, at, "sees " + share(now.Troubled, now, "calls") + " fail.", ""})
		}
	}
	s.add(are(len(open), "circuit")+" open", open...)
	s.add(are(len(forced), "circuit")+" forced", forced...)
	s.add("outgoing calls are being refused", refusing...)
	s.add("outgoing calls are failing", failing...)
}

// share writes "30 of 200 requests a second".
func share(rate float64, of rates, noun string) string {
	return roundRate(rate) + " of " + roundRate(of.Total()) + " " + noun + " a second"
}

func (s *summary) addFiles(files []fileStatus) {
	var broken []finding
	for _, f := range files {
		if f.Error != "" {
			broken = append(broken, finding{
				Tone: bad, Label: "rules file", Quote: f.Error,
				Text: "A reload failed " + ago(f.FailedAt) + ". The old rules are still in force, and a restart would fail.",
			})
		}
	}
	s.add(are(len(broken), "rules file")+" broken", broken...)
}

func (s *summary) addLimiters(limiters []limiterStatus) {
	var refusing, shadows, blocked []finding
	for _, l := range slices.SortedStableFunc(slices.Values(limiters), func(a, b limiterStatus) int {
		return cmp.Compare(b.Traffic.Now.Refused, a.Traffic.Now.Refused)
	}) {
		now, at := l.Traffic.Now, anchor("limiter", l.Name)
		switch {
		case now.Refused > 0:
			refusing = append(refusing, finding{warn, "refusing", l.Name, at, "is refusing " + share(now.Refused, now, "requests") + ".", ""})
		case l.Blocked:
			blocked = append(blocked, finding{quiet, "blocked", l.Name, at, "is set to refuse every request that it matches.", ""})
		}
		if now.Troubled > 0 {
			shadows = append(shadows, finding{shadow, "in shadow", l.Name, at, "would refuse " + share(now.Troubled, now, "requests") + ", and lets them pass.", ""})
		}
	}
	s.add(are(len(refusing), "limit")+" refusing", refusing...)
	s.add("", shadows...)
	s.add("", blocked...)
}

// addBans speaks in the past tense, since another process may have lifted a ban.
func (s *summary) addBans(clients []refusedClient) {
	banned := slices.DeleteFunc(slices.Clone(clients), func(c refusedClient) bool { return !c.Banned() })
	if len(banned) == 0 {
		return
	}
	text := fmt.Sprintf("was banned by %s until %s.", banned[0].Limiter, clock(banned[0].BannedUntil))
	if len(banned) > 1 {
		text += ` More bans are under "Refused most".`
	}
	s.add("", finding{quiet, "banned", banned[0].String(), "refusals", text, ""})
}

// Label is the circuit's state as the page words it.
func (c circuitStatus) Label() string {
	if c.Forced {
		return "forced " + c.State
	}
	return c.State
}

// Tone is good only for a circuit that is closed of its own accord.
func (c circuitStatus) Tone() tone {
	switch {
	case c.State == "open":
		return bad
	case c.Forced || c.State != "closed":
		return warn
	default:
		return good
	}
}
