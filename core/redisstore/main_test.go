package redisstore_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

// childEnv makes the test binary another process that shares a limit. Its value is "address policy".
const childEnv = "SLUICE_TEST_CHILD"

const childLease = time.Second

func TestMain(m *testing.M) {
	logging.Disable()
	if addr, policy, ok := strings.Cut(os.Getenv(childEnv), " "); ok {
		runChild(addr, policy)
		return
	}
	// Flags on the command line are parsed later, and so override these.
	for name, value := range map[string]string{"rapid.checks": "30", "test.parallel": "4"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

// runChild reads numbers, makes that many calls at once, and prints how many were admitted. It keeps
// its permits.
func runChild(addr, text string) {
	policy, err := core.ParsePolicy(text)
	if err != nil {
		log.Fatal(err)
	}
	store := redisstore.New(dial(addr), redisstore.Options{Timeout: patient.Timeout, Lease: childLease})
	limiter := core.MustNew(core.Config{Name: "api", Policy: policy, Store: store})
	for in := bufio.NewReader(os.Stdin); ; {
		var calls int
		if _, err := fmt.Fscan(in, &calls); err != nil {
			return
		}
		var admitted atomic.Int32
		var wg sync.WaitGroup
		for range calls {
			wg.Go(func() {
				if _, err := limiter.Acquire(context.Background(), core.Request{Key: key}); err == nil {
					admitted.Add(1)
				}
			})
		}
		wg.Wait()
		fmt.Println(admitted.Load())
	}
}

type child struct {
	*exec.Cmd
	t   *testing.T
	in  io.Writer
	out io.Reader
}

func startChild(t *testing.T, addr, policy string) *child {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), childEnv+"="+addr+" "+policy), os.Stderr
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // killed, by the test or its context
	return &child{cmd, t, in, out}
}

// admittedBy has each child make the calls at the same time.
func admittedBy(calls int, children ...*child) (total int) {
	for _, c := range children {
		fmt.Fprintln(c.in, calls)
	}
	for _, c := range children {
		var admitted int
		_, err := fmt.Fscanln(c.out, &admitted)
		must(c.t, err)
		total += admitted
	}
	return total
}

func TestProcessesAdmitExactlyTheLimit(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		policy      string
		calls, want int
	}{
		{"25/day", 25, 25},
		{"fixed 700/h, 1000/day", 500, 700},
		{"sliding 700/h", 500, 700},
	} {
		server := redistest.Must(t, redistest.StartAny)
		a, b := startChild(t, server.Addr, c.policy), startChild(t, server.Addr, c.policy)
		admittedBy(0, a, b) // both are ready
		equal(t, c.policy, admittedBy(c.calls, a, b), c.want)
	}
}

func TestSlotsOutliveTheirLeaseOnlyWhileTheProcessLives(t *testing.T) {
	t.Parallel()
	server := redistest.Must(t, redistest.StartAny)
	holder, other := startChild(t, server.Addr, "concurrent 2"), join(t, dial(server.Addr), patient, core.Semaphore(2))
	equal(t, "slots taken", admittedBy(3, holder), 2)
	time.Sleep(2 * childLease)
	other.comesTo(key, 0)
	must(t, holder.Process.Kill())
	other.comesTo(key, 2)
}
