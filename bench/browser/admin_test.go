package browser

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

const markup = `"><img src=x onerror=alert(1)>`

func TestSupportFindsOutWhy(t *testing.T) {
	s := startService(t, nil)
	p := open(t, s.url)
	p.expect("#now", "All is well")
	p.check(`getComputedStyle(document.querySelector(".card")).borderRadius !== "0px"`, "the content security policy has blocked the style")
	p.review("calm")

	t.Log("the page follows events, and leaves alone what is being typed and what has been opened")
	p.MustElement("#limiters summary").MustClick()
	p.fill("#q", "ac")
	long := strings.Repeat("sk_live_0123456789", 10)
	s.expect("/items", "acme", "", 8, 429)
	s.expect("/login", "acme", "", 3, 429)
	s.expect("/items", markup, "", 20, 429)
	s.expect("/items", long, "", 4, 429)
	s.expect("/items", "globex", "pro", 1120, 200)
	p.expect("#now", "2 limits are refusing", "acme was banned by login", "per-address would refuse")
	p.expect("#refusals", "acme", markup, "192.0.2.1", "in shadow")
	p.expect("#limiters", "Shared by exports", "POST /exports/{}", "fixed 100000/day")
	p.check(`[...document.images, ...performance.getEntriesByType("resource")].every(r => r.initiatorType === "fetch" && r.name === location.href)`,
		"the page has loaded something besides itself")
	p.MustInsertText("me ")
	p.Keyboard.MustType(input.Enter)

	t.Log("every limit that refuses is shown, and can be cleared")
	p.expect("#verdict", "acme", "Refused by api and login", "The next request passes in")
	p.expect("#answer", "3 of 3 used", "banned for", "Not checked: per-address", "recommendations-off")
	p.check(`document.activeElement.id === "q" && !location.href.includes("acme")`, "the focus has left the box, or the key is in the address")
	p.review("refused")
	p.press("#answer", "Reset usage")
	p.expect("#notice", "Reset acme on api.")
	p.expect("#verdict", "Banned by login")
	p.check(`document.activeElement.id === "verdict"`, "the focus was lost with the button")
	p.press("#answer", "Lift ban and reset")
	s.expect("/login", "acme", "", 1, 200)
	s.expect("/items", "acme", "", 4, 429)
	p.MustReload().MustWaitLoad()
	p.expect("#verdict", "Refused by api")
	s.expect("/items", "acme", "", 1, 429)

	t.Log("one customer's plan is not taken for another's")
	p.lookUp("globex")
	p.expect("#answer", "It depends on its plan", "1,120 of 100,000 used")
	p.review("plans")

	t.Log("on a phone, an awkward key from the list brings its verdict and its button on screen")
	p.resize(phone)
	p.press(`#refusals form:has([value*="onerror"])`, "Look up")
	p.expect("#verdict", markup, "Refused by api")
	p.check(`[...document.querySelectorAll("#verdict, .reading button")].every(e => e.getBoundingClientRect().top >= 0 && e.getBoundingClientRect().bottom <= innerHeight)`,
		"the verdict or the button is off the screen")
	p.press("#answer", "Reset usage")
	s.expect("/items", markup, "", 1, 200)

	t.Log("another origin's form changes nothing, though the browser has the password")
	p.MustNavigate(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method=post action=%q><input name=limiter value=api><input name=key value=acme>
			<button name=do value=reset>Win a prize</button></form>`, s.url)
	}).URL).MustWaitLoad()
	p.navigate("form", "Win a prize")
	p.expect("body", "cross-origin")
	s.expect("/items", "acme", "", 1, 429)
}

func TestOnCallForcesCircuits(t *testing.T) {
	s := startService(t, nil)
	failing := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }).URL
	healthy := serve(t, func(http.ResponseWriter, *http.Request) {}).URL
	for range 6 {
		s.fused(failing)
	}
	s.write(limits + "  - {name: search, limt: 1/s}\n")
	if s.set.Reload() == nil {
		t.Fatal("an unknown field loaded")
	}
	p := open(t, s.url)
	p.expect("#now", "1 circuit is open", failing, "The next probe is in", "1 rules file is broken", `unknown field "limt"`)
	p.review("open")

	p.press(".circuit", "Force closed")
	if p.expect("#notice", "Forced "+failing+" closed on partners."); s.fused(failing) {
		t.Error("the circuit is still open")
	}
	p.check(`document.querySelector(".circuit .tag.warn")`, `"forced closed" is not shown as a warning`)
	p.awaitRefresh()
	p.check(`document.activeElement.matches(".circuit")`, "the focus has left the circuit")
	p.press(".circuit", "Release")

	p.MustElement(".other summary").MustClick()
	p.fill(".other [name=typed]", " "+healthy+"/v1 ")
	p.Keyboard.MustType(input.Enter)
	p.awaitRefresh()
	p.check(`document.querySelectorAll(".circuit").length === 1`, "Enter alone has cut an upstream off")
	p.press(".other", "Force open")
	if p.expect("#notice", "Forced "+healthy+" open", "No call has used this circuit"); !s.fused(healthy) {
		t.Error("the circuit is not open")
	}
	p.review("circuits")

	t.Log("without the script too, Reload and Back do not undo a colleague's release")
	p.press(".circuit", "Release")
	if err := (proto.EmulationSetScriptExecutionDisabled{Value: true}).Call(p); err != nil {
		t.Fatal(err)
	}
	p.MustNavigate(s.url)
	p.expect("#transports", healthy)
	// The driver's own clicks need timers, which are off with the script.
	p.MustEval(`key => [...document.querySelectorAll(".circuit")].find(f => f.innerText.includes(key)).querySelector("button").click()`, healthy)
	p.expect("#notice", "Forced "+healthy+" open")
	if err := breaker.TransportOf(s.client).Unforce(healthy); err != nil {
		t.Fatal(err)
	}
	p.MustReload()
	p.expect("#now", "rules file")
	p.MustNavigateBack()
	if p.expect("#now", "rules file"); s.fused(healthy) {
		t.Error("the circuit has been forced again")
	}
}

func TestAnOverloadComesAndGoes(t *testing.T) {
	s := startService(t, nil)
	s.queryTime.Store(int64(5 * time.Millisecond))
	stop := s.load()
	p := open(t, s.url)
	p.awaitRefresh()
	p.awaitRefresh()
	p.expect("#now", "All is well")

	s.queryTime.Store(int64(200 * time.Millisecond)) // the database can now serve a fifth of the load
	p.expect("#now", "Load is being shed", "GET /reports")
	p.expect("#shedders", "shedding", "limited to", "/s refused")
	p.lookUp("127.0.0.1")
	p.expect("#answer", "Refused because the service is overloaded")
	p.review("overload")

	s.queryTime.Store(int64(5 * time.Millisecond))
	p.expect("#shedders", "last refused")
	p.check(`document.querySelector("#shedders path.refused").getBBox().width > 0`, "the chart does not show the overload")
	p.expect("#now", "All is well")

	t.Log("the page says when it can no longer keep up to date")
	stop()
	s.server.Close()
	p.expect("#stale", "out of date")
}

func TestARedisOutageComesAndGoes(t *testing.T) {
	server := redistest.Must(t, redistest.Start)
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	store := redisstore.New(client, redisstore.Options{})
	defer store.Close()
	s := startService(t, store)
	s.expect("/items", "acme", "", 4, 429)
	p := open(t, s.url)

	if err := server.Freeze(); err != nil {
		t.Fatal(err)
	}
	s.expect("/items", "acme", "", 20, 429)
	p.expect("#now", "The store is down", "Not shared between processes: api")
	p.lookUp("acme")
	p.expect("#verdict", "Refused by api", "only this process's copy")
	p.check(`!document.querySelector("#answer [value=reset]")`, "a reset is offered that cannot work")
	p.review("outage")
	p.lookUp("initech")
	p.expect("#verdict", "No usage recorded in this process's copy")

	if err := server.Thaw(); err != nil {
		t.Fatal(err)
	}
	p.expect("#now", "All is well")
	p.lookUp("acme")
	p.press("#answer", "Reset usage")
	p.expect("#notice", "Reset acme on api.")
	s.expect("/items", "acme", "", 1, 200)
}
