// Package redistest runs Redis servers on free loopback ports, for tests, benchmarks and examples:
// a single one, one with TLS, a cluster, a Sentinel set, shards behind twemproxy, and a proxy that
// injects faults.
package redistest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// BinaryEnv names the environment variable that chooses the server's program, such as a valkey-server.
const BinaryEnv = "SLUICE_REDIS_SERVER"

// ErrNoServer means that there is no server program to run.
var ErrNoServer = errors.New("redis-server is not on PATH, and " + BinaryEnv + " is not set")

const (
	host          = "127.0.0.1"
	busPortOffset = 10000 // a cluster node also listens this far above its port
	startTries    = 5
)

// A Server is one server process.
type Server struct {
	Addr string
	// Admin is a client for setting the server up and looking into it.
	Admin *redis.Client

	port, dir string
	args      []string
	process   *os.Process
	exited    chan struct{}
}

// Start runs a server that saves nothing, and waits until it answers.
func Start() (*Server, error) { return StartWith() }

// StartWith is Start with more lines of configuration, such as "appendonly yes".
func StartWith(config ...string) (*Server, error) {
	return start(append([]string{`save ""`}, config...))
}

func start(config []string, args ...string) (s *Server, err error) {
	if _, err := binary(); err != nil {
		return nil, err
	}
	// Another process may take the port between our finding it free and the server binding it.
	for range startTries {
		s = &Server{port: freePort(), args: args}
		s.Addr = net.JoinHostPort(host, s.port)
		s.Admin = redis.NewClient(&redis.Options{Addr: s.Addr})
		if err = s.configure(config); err == nil {
			err = s.Restart()
		}
		if err == nil {
			return s, nil
		}
		s.Close()
	}
	return nil, err
}

func binary() (string, error) {
	chosen := os.Getenv(BinaryEnv)
	path, err := exec.LookPath(cmp.Or(chosen, "redis-server"))
	if err != nil && chosen == "" {
		return "", ErrNoServer
	}
	return path, err
}

// freePort looks below the ports that the system hands out, so that a killed server gets its own back.
func freePort() string {
	for {
		if port := 11000 + rand.N(10000); !listening(port) && !listening(port+busPortOffset) {
			return strconv.Itoa(port)
		}
	}
}

func listening(port int) bool {
	l, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err == nil {
		l.Close()
	}
	return err != nil
}

func (s *Server) configure(config []string) (err error) {
	if s.dir, err = os.MkdirTemp("", "sluice-redis-"); err != nil {
		return err
	}
	text := fmt.Sprintf("bind %s\nport %s\nlogfile log\n%s\n", host, s.port, strings.Join(config, "\n"))
	return os.WriteFile(filepath.Join(s.dir, "redis.conf"), []byte(text), 0o600)
}

// Restart runs the server again on the same port and files, killing it first if need be.
func (s *Server) Restart() error {
	s.Kill()
	path, err := binary()
	if err != nil {
		return err
	}
	cmd := exec.Command(path, append([]string{filepath.Join(s.dir, "redis.conf")}, s.args...)...)
	cmd.Dir = s.dir
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // it only ever ends by being killed, or says why in its log
		close(exited)
	}()
	return s.awaitReady()
}

func (s *Server) awaitReady() error {
	var failure error
	err := Await("the server to start", func() bool {
		select {
		case <-s.exited:
			log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
			failure = fmt.Errorf("the server ended at start-up: %s", log)
			return true
		default:
		}
		conn, err := net.Dial("tcp", s.Addr) // go-redis would log each failure to dial
		if err != nil {
			return false
		}
		conn.Close()
		return s.Info("process_id") == strconv.Itoa(s.process.Pid) && s.Info("loading") != "1"
	})
	return cmp.Or(failure, err)
}

// Info returns one field of the server's INFO, or "" if it has none or does not answer.
func (s *Server) Info(field string) string {
	_, rest, _ := strings.Cut(s.Admin.Info(context.Background()).Val(), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// Version returns the server's make and version, such as "Redis 7.0.15".
func (s *Server) Version() string {
	if version := s.Info("valkey_version"); version != "" {
		return "Valkey " + version
	}
	return "Redis " + s.Info("redis_version")
}

// Kill ends the server as a crash would.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill() // fails only if it has ended already
		<-s.exited
		s.process = nil
	}
}

// Freeze stops the server with SIGSTOP: its connections stay open and nothing answers.
func (s *Server) Freeze() error { return s.signal("STOP") }

// Thaw undoes Freeze.
func (s *Server) Thaw() error { return s.signal("CONT") }

// signal goes through the shell, since package syscall lacks these signals on some systems.
func (s *Server) signal(name string) error {
	return exec.Command("sh", "-c", fmt.Sprintf("kill -%s %d", name, s.process.Pid)).Run()
}

// Close kills the server and removes its files.
func (s *Server) Close() {
	s.Admin.Close()
	s.Kill()
	os.RemoveAll(s.dir)
}

// Await polls until done reports true, for at most 30 seconds.
func Await(what string, done func() bool) error {
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting for %s", what)
		}
	}
	return nil
}

// CPUTime returns the processor time that the server says it has used.
func (s *Server) CPUTime() (total time.Duration) {
	for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
		used, _ := time.ParseDuration(s.Info(field) + "s")
		total += used
	}
	return total
}
