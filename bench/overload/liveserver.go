package overload

import (
	"bufio"
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io"
	"log"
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
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"github.com/sluice/sluice/ginlimit"
)

const (
	poolSize  = 10
	queryTime = 20 * time.Millisecond // the mean
	cacheTime = 3 * time.Millisecond
	cpuHashes = 60_000 // a few milliseconds

	queryPath     = "/query"
	deafQueryPath = "/query-without-context"
	cachedPath    = "/cached"
	computePath   = "/compute"

	// serverEnv makes a copy of this program the server, with the Shedder if it is "true".
	serverEnv     = "SLUICE_BENCH_OVERLOAD_SERVER"
	dataSourceEnv = "SLUICE_BENCH_OVERLOAD_DATABASE"
)

func init() {
	if shed, isServer := os.LookupEnv(serverEnv); isServer {
		if err := serve(shed == "true", os.Getenv(dataSourceEnv)); err != nil {
			log.Fatal(err)
		}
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

func startServer(shed bool, dataSource string) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := &server{process: exec.Command(self)}
	s.process.Env = append(os.Environ(), fmt.Sprint(serverEnv, "=", shed), dataSourceEnv+"="+dataSource, "GOMAXPROCS=1")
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
func serve(shed bool, dataSource string) error {
	db, err := sql.Open("pgx", dataSource)
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)
	var slowdown atomic.Int64
	slowdown.Store(1)
	query := func(ctx context.Context, c *gin.Context) {
		spread := math.Exp(0.5*rand.NormFloat64() - 0.125) // log-normal, with a mean of 1
		if _, err := db.ExecContext(ctx, "select pg_sleep($1)", spread*float64(slowdown.Load())*queryTime.Seconds()); err != nil {
			c.Status(http.StatusInternalServerError)
			return
		}
		c.String(http.StatusOK, "ok")
	}

	gin.SetMode(gin.ReleaseMode)
	r := gin.New()
	if shed {
		r.Use(ginlimit.Shed())
	}
	r.GET(queryPath, func(c *gin.Context) { query(c.Request.Context(), c) })
	r.GET(deafQueryPath, func(c *gin.Context) { query(context.Background(), c) })
	r.GET(cachedPath, func(c *gin.Context) {
		time.Sleep(cacheTime)
		c.String(http.StatusOK, "ok")
	})
	r.GET(computePath, func(c *gin.Context) {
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
			return nil
		}
		slowdown.Store(by)
	}
}
