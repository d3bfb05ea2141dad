package browser

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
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
		Set("disable-quic").Set("no-first-run").
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	control, err := l.Launch()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		l.Kill()
		l.Cleanup()
	})
	return rod.New().ControlURL(control).Timeout(3 * time.Minute).WithPanic(func(v any) { t.Fatal(v) }).MustConnect()
}

// A tab is a page, driven as a person would.
type tab struct {
	*rod.Page
	t *testing.T
}

func (p tab) fill(selector, text string) { p.MustElement(selector).MustSelectAllText().MustInput(text) }

// press clicks the button with the label in the first part that matches, and waits for the answer.
func (p tab) press(part, label string) {
	loaded := p.MustWaitNavigation()
	p.MustElementR(part+" button", "^"+label+"$").MustClick()
	loaded()
}

func (p tab) expect(selector string, texts ...string) {
	p.t.Helper()
	got := p.MustElement(selector).MustText()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			p.t.Errorf("no %q in %s:\n%s", text, selector, got)
		}
	}
}

func (p tab) screenshot(name string) {
	if *screenshots != "" {
		p.MustScreenshotFullPage(filepath.Join(*screenshots, name+".png"))
	}
}
