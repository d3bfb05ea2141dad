// Bench times Sluice beside its peers and prints the tables of docs/benchmarks.md.
//
//	go run .            the limiter and its middleware
//	go run . list       the other suites
//	go run . redis wrk  those two
//
// Run it on a machine that is doing nothing else.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"slices"

	"github.com/zeromicro/go-zero/core/logx"

	"github.com/sluice/sluice/bench/breaker"
	"github.com/sluice/sluice/bench/limits"
	"github.com/sluice/sluice/bench/overload"
	"github.com/sluice/sluice/bench/redis"
	"github.com/sluice/sluice/bench/rules"
)

type suite struct {
	name, about string
	run         func(io.Writer) error
}

var suites = []suite{
	{"core", "Allow and Acquire, and memory", limits.Core},
	{"http", "time added to a request", limits.HTTP},
	{"matrix", "each kind of limit and of key beside the peers, worst first; six minutes and 8 GB", limits.Matrix},
	{"features", "quotas, bans, settling and Shed, through each interface", limits.Features},
	{"policies", "a policy that comes with the request, beside a fixed one; needs redis-server", limits.Policies},
	{"floor", "what the hardware charges, and the longest single call", limits.Floor},
	{"wrk", "throughput on loopback; needs wrk", limits.Wrk},
	{"breaker", "time added to an outbound call", breaker.Run},
	{"outages", "a breaker's mistakes on simulated upstreams, in virtual time", breaker.Outages},
	{"rules", "a rules file of 10 to 10,000 rules; needs redis-server", rules.Run},
	{"redis", "the Redis store; needs redis-server", redis.Run},
	{"redis-latency", "a decision's latency with Redis 1 to 20 ms away; needs redis-server", redis.Latency},
	{"shedder", "the Shedder's Acquire and Release", overload.Speed},
	{"scenarios", "overload in virtual time; about ten minutes", overload.Scenarios},
	{"frameworks", "the scenarios' goals on each framework", overload.Frameworks},
	{"generated", "overload in random services", overload.Generated},
	{"postgres", "a slow database on a real server; needs PostgreSQL", overload.Postgres},
	{"cpu", "CPU overload on a real server", overload.CPU},
	{"plot", "a slow database in virtual time, as SVG", overload.Plot},
}

func main() {
	logx.Disable() // go-zero would print its statistics among the tables
	names := os.Args[1:]
	if len(names) == 0 {
		names = []string{"core", "http"}
	}
	for _, name := range names {
		i := slices.IndexFunc(suites, func(s suite) bool { return s.name == name })
		if i < 0 {
			for _, s := range suites {
				fmt.Printf("%-10s %s\n", s.name, s.about)
			}
			if name != "list" {
				log.Fatalf("there is no suite %q", name)
			}
		} else if err := suites[i].run(os.Stdout); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
	}
}
