package overload

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/ginlimit"
)

const (
	poolSize  = 20
	queryTime = 20 * time.Millisecond // the mean
	cpuHashes = 60_000                // a few milliseconds

	// serverEnv makes a copy of this program the server, with the Shedder if it is "true".
	serverEnv = "SLUICE_BENCH_OVERLOAD_SERVER"
)

func init() {
	if shed, isServer := os.LookupEnv(serverEnv); isServer {
		serve(shed == "true")
		os.Exit(0)
	}
}

// A server is a Gin service in a process of its own, on one thread, so that however busy it is the
// load keeps coming.
type server struct {
	url      string
	process  *exec.Cmd
	commands io.WriteCloser
}

func startServer(shed bool) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := &server{process: exec.Command(self)}
	s.process.Env = append(os.Environ(), fmt.Sprint(serverEnv, "=", shed), "GOMAXPROCS=1")
	s.process.Stderr = os.Stderr
	if s.commands, err = s.process.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := s.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	url, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		s.stop()
		return nil, fmt.Errorf("reading the server's address: %w", err)
	}
	s.url = strings.TrimSpace(url)
	return s, nil
}

// slowDown multiplies the time of every query from now on.
func (s *server) slowDown(by int64) { fmt.Fprintln(s.commands, by) }

func (s *server) stop() {
	s.commands.Close()
	_ = s.process.Wait() // its errors have gone to stderr
}

// serve prints its address, then reads slowdowns from its input until that ends.
func serve(shed bool) {
	gin.SetMode(gin.ReleaseMode)
	r := gin.New()
	if shed {
		r.Use(ginlimit.Shed())
	}
	var slowdown atomic.Int64
	slowdown.Store(1)
	pool := make(chan struct{}, poolSize)
	r.GET("/query", func(c *gin.Context) {
		pool <- struct{}{}
		spread := math.Exp(0.5*rand.NormFloat64() - 0.125) // log-normal, with a mean of 1
		time.Sleep(time.Duration(spread * float64(slowdown.Load()) * float64(queryTime)))
		<-pool
		c.String(http.StatusOK, "ok")
	})
	r.GET("/compute", func(c *gin.Context) {
		var sum [sha256.Size]byte
		for range cpuHashes {
			sum = sha256.Sum256(sum[:])
		}
		c.String(http.StatusOK, "%x", sum)
	})
	fmt.Println(httptest.NewServer(r).URL)
	for {
		var by int64
		if _, err := fmt.Scan(&by); err != nil {
			return
		}
		slowdown.Store(by)
	}
}
