package browser

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
)

var screenshots = flag.String("screenshots", "", "a directory to keep screenshots in")

// startChromium runs the installed browser, and never downloads one. A step that fails ends the test.
func startChromium(t *testing.T) *rod.Browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	// Leakless would unpack and run a helper program of its own.
	l := launcher.New().Bin(program).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-background-networking").Set("disable-component-update").Set("disable-sync").
		Set("disable-gpu").Set("disable-quic").Set("no-first-run").
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	control, err := l.Launch()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		l.Kill()
		l.Cleanup()
	})
	return rod.New().ControlURL(control).Timeout(5 * time.Minute).WithPanic(func(v any) { t.Fatal(v) }).MustConnect()
}

// A tab is a page, driven as a person would.
type tab struct {
	*rod.Page
	t *testing.T
}

const desktop, phone = 1200, 390 // widths

// open gives the browser the password, and then shows the page without it in the address.
func open(t *testing.T, url string) tab {
	p := tab{startChromium(t).MustPage(), t}
	p.resize(desktop)
	p.MustNavigate(strings.Replace(url, "//", "//ops:sesame@", 1)).MustWaitLoad()
	p.MustNavigate(url).MustWaitLoad()
	return p
}

func (p tab) resize(width int) { p.MustSetViewport(width, 800, 1, false) }

func (p tab) fill(selector, text string) { p.MustElement(selector).MustSelectAllText().MustInput(text) }

// press clicks the first button with the label in a part that matches, and waits for the answer.
func (p tab) press(part, label string) {
	p.MustElementR(part+" button", "^"+label+"$").MustClick()
	p.MustWait(`() => !document.body.classList.contains("sending")`)
	p.Mouse.MustMoveTo(0, 0)
}

// navigate is press where the form loads another page.
func (p tab) navigate(part, label string) {
	loaded := p.MustWaitNavigation()
	p.MustElementR(part+" button", "^"+label+"$").MustClick()
	loaded()
}

func (p tab) lookUp(text string) {
	p.fill("#q", text)
	p.press("#customer", "Look up")
}

// expect waits until the part shows all the texts.
func (p tab) expect(selector string, texts ...string) {
	p.t.Helper()
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		got := ""
		if result, err := p.Eval(`s => document.querySelector(s)?.innerText ?? ""`, selector); err == nil { // not while it navigates
			got = result.Value.Str()
		}
		i := slices.IndexFunc(texts, func(text string) bool { return !strings.Contains(got, text) })
		if i < 0 {
			return
		}
		if time.Now().After(deadline) {
			p.t.Fatalf("no %q in %s:\n%s", texts[i], selector, got)
		}
	}
}

// check fails the test, with the complaint, unless the JavaScript expression is true.
func (p tab) check(expression, complaint string) {
	p.t.Helper()
	if !p.MustEval("() => Boolean(" + expression + ")").Bool() {
		p.t.Error(complaint)
	}
}

// awaitRefresh returns once the page has brought itself up to date.
func (p tab) awaitRefresh() {
	p.MustWait(`was => document.querySelector("#updated").innerText !== was`, p.MustElement("#updated").MustText())
}

// review checks that everything fits at both widths, and keeps a screenshot of each.
func (p tab) review(name string) {
	p.t.Helper()
	for _, width := range []int{phone, desktop} {
		p.resize(width)
		p.check(`[...document.querySelectorAll("body *")].every(e => e.getBoundingClientRect().right <= innerWidth)`,
			fmt.Sprintf("%s: something is off a screen of %d pixels", name, width))
		p.check(`[...document.querySelectorAll(".card, .item")].every(e => e.scrollWidth <= e.clientWidth)`,
			fmt.Sprintf("%s: something sticks out of its box at %d pixels", name, width))
		if *screenshots != "" {
			p.MustScreenshotFullPage(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, width)))
		}
	}
}
