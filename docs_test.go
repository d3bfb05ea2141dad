package sluice_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func docPages(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob("docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	pages := map[string]string{}
	for _, path := range append(paths, "README.md", "CHANGELOG.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

// A snippet in the docs is a whole file, or statements that may use these imports and parameters.
const snippetFrame = `package snippet

import (
	"bytes"; "context"; "crypto/subtle"; "encoding/json"; "errors"; "fmt"; "io"; "log"; "log/slog"; "math"; "net/http"
	"net/http/httputil"; "net/url"; "os"; "strconv"; "strings"; "time"

	"github.com/gin-gonic/gin"
	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"

	"MODULE"; "MODULE/breaker"; "MODULE/core"; "MODULE/core/redisstore"; "MODULE/echolimit"; "MODULE/ginlimit"
	"MODULE/httplimit"; "MODULE/ops"; "MODULE/ops/admin"; "MODULE/ops/metrics"; "MODULE/ops/rules"
)

func _(ctx context.Context, r *gin.Engine, e *echo.Echo, mux *http.ServeMux, req *http.Request,
	limiter *core.Limiter, client *http.Client, rdb redis.UniversalClient) error {
	{
%s
	}
	return nil
}
`

var (
	goBlock = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```")
	// The frame imports more than a snippet needs, and a snippet may end once it has made something.
	tolerated = regexp.MustCompile(`^#|imported (as \w+ )?and not used|declared and not used|^$`)
	link      = regexp.MustCompile(`\]\(([^)#:]+)(#[^)]*)?\)`)
)

func TestSnippetsCompile(t *testing.T) {
	frame := strings.ReplaceAll(snippetFrame, "MODULE", "github.com/sluice/sluice")
	dir, overlay, packages := t.TempDir(), map[string]string{}, map[string]bool{}
	for path, text := range docPages(t) {
		for _, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
			name, code := fmt.Sprint("s", len(overlay)), text[at[2]:at[3]]
			source, pkg := fmt.Sprintf("//line %s:%d\n%s", path, strings.Count(text[:at[2]], "\n")+1, code), "./snippets/"+name
			if !strings.HasPrefix(code, "package ") {
				source, pkg = fmt.Sprintf(frame, source), "./snippets"
			}
			overlay[filepath.Join(pkg, name+".go")], packages[pkg] = writeFile(t, dir, name, []byte(source)), true
		}
	}
	if len(overlay) == 0 {
		t.Fatal("found no snippet")
	}
	config, err := json.Marshal(map[string]any{"Replace": overlay})
	if err != nil {
		t.Fatal(err)
	}
	for pkg := range packages {
		output, err := exec.Command("go", "build", "-gcflags=-e", "-o", os.DevNull, "-overlay", writeFile(t, dir, "overlay", config), pkg).CombinedOutput()
		if err != nil && (pkg != "./snippets" || len(output) == 0) {
			t.Errorf("%v\n%s", err, output)
			continue
		}
		for line := range strings.SplitSeq(string(output), "\n") {
			if !tolerated.MatchString(line) {
				t.Error(line)
			}
		}
	}
}

func writeFile(t *testing.T, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLinksLeadSomewhere(t *testing.T) {
	for path, text := range docPages(t) {
		for _, target := range link.FindAllStringSubmatch(goBlock.ReplaceAllString(text, ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), target[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
