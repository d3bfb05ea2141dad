package webtest

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/sluice/sluice/core"
)

const nginxConfig = `daemon off; master_process off; pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	server { listen %s; location / { proxy_pass %s; %s } }
}`

// startNginx runs nginx in front of the application, and returns its URL.
func startNginx(t *testing.T, app http.Handler, setting string) string {
	t.Helper()
	program, err := exec.LookPath("nginx")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/nginx") // which Debian leaves out of a user's PATH
	}
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	upstream := httptest.NewServer(app)
	t.Cleanup(upstream.Close)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	dir, addr := t.TempDir(), free.Addr().String()
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, addr, upstream.URL, setting), 0o600); err != nil {
		t.Fatal(err)
	}
	nginx := exec.CommandContext(t.Context(), program, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	nginx.Stderr = t.Output()
	if err := nginx.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = nginx.Wait() }) // the context has killed it
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		if conn, err := net.Dial("tcp", addr); err == nil {
			conn.Close()
			return "http://" + addr
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// passed returns how many of 20 requests from a loopback address pass, each with another forged address.
func passed(t *testing.T, url, source string) (n int) {
	t.Helper()
	if probe, err := net.Listen("tcp", source+":0"); err != nil {
		t.Skip(err) // not every system has the whole of 127.0.0.0/8
	} else {
		probe.Close()
	}
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source)}}
	client := http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}, Timeout: 10 * time.Second}
	defer client.CloseIdleConnections()
	for i := range 20 {
		req, _ := http.NewRequest(http.MethodGet, url, nil)
		req.Header.Set(xff, fmt.Sprint("198.51.100.", i))
		resp, err := client.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		if resp.Body.Close(); resp.StatusCode == http.StatusOK {
			n++
		}
	}
	return n
}

func TestNginxAsTheDocsSetItUp(t *testing.T) {
	page, err := os.ReadFile("../../../docs/proxies.md")
	if err != nil {
		t.Fatal(err)
	}
	settings := regexp.MustCompile("proxy_set_header [^`]+;").FindAllString(string(page), -1)
	if len(settings) == 0 {
		t.Fatal("the docs give no setting for nginx")
	}
	eachLive(t, func(t *testing.T, k kit) {
		start := func(setting string) string {
			return startNginx(t, k.app(ok, nil, k.PerIP(core.PerHour(3), "127.0.0.1", "::1")), setting)
		}
		for _, setting := range settings {
			url := start(setting)
			if first, second := passed(t, url, "127.0.0.2"), passed(t, url, "127.0.0.3"); first != 3 || second != 3 {
				t.Errorf("with %q, two clients passed %d and %d times, want 3 each", setting, first, second)
			}
		}
		if n := passed(t, start(""), "127.0.0.2"); n != 20 {
			t.Errorf("%d passed with no setting, but the docs warn that all do", n)
		}
	})
}
