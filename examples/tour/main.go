// Tour starts real Gin and Echo servers on loopback, sends them traffic, and shows what each part of
// Sluice did with it.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
)

func main() {
	serve := flag.Bool("serve", false, "keep the servers up afterwards, for curl")
	flag.Parse()

	s := startServers()
	defer s.close()
	if err := play(os.Stdout, scenes(s)); err != nil {
		log.Print(err)
		os.Exit(1) //nolint:gocritic // the servers go with the process
	}
	if !*serve {
		fmt.Println("\nRun it with -serve to try the servers with curl.")
		return
	}
	fmt.Println("\nServing until Ctrl-C. Try each several times:")
	for _, url := range s.urls() {
		fmt.Println("  curl -i", url)
	}
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	<-interrupted.Done()
}

type scene struct {
	title string
	play  func(out io.Writer) error
}

func scenes(s *servers) []scene {
	return []scene{
		{"Token bucket on a Gin route: 5 a second. A burst, then the refill.", s.tokenScene},
		{"Leaky bucket on an Echo group: 10 a second, 5 may wait. Even spacing.", s.leakyScene},
		{"Semaphore on an Echo route: two at a time, the rest wait.", s.semaphoreScene},
		{"Fixed window on a Gin route: 2 a minute. What a refusal says.", s.refusalScene},
		{"Circuit breaker on an HTTP client: five failures fuse the upstream.", breakerScene},
		{"Two replicas share 12 a minute through Redis.", redisScene},
		{"Overload protection on a Gin server: the database slows down, and the cache does not.", shedderScene},
		{"A rules file that changes while the server runs.", rulesScene},
	}
}

func play(out io.Writer, scenes []scene) error {
	for i, s := range scenes {
		fmt.Fprintf(out, "\n%d. %s\n", i+1, s.title)
		if err := s.play(out); err != nil {
			return fmt.Errorf("scene %d: %w", i+1, err)
		}
	}
	return nil
}
