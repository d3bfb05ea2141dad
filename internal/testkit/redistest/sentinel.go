package redistest

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"
)

const masterName = "sluice"

// A SentinelSet is a master, its replica, and a Sentinel that promotes the replica if the master dies.
type SentinelSet struct{ Master, Replica, Sentinel *Server }

// StartSentinelSet runs the set and waits until it could fail over.
func StartSentinelSet() (*SentinelSet, error) {
	set := new(SentinelSet)
	if err := set.form(); err != nil {
		set.Close()
		return nil, err
	}
	return set, nil
}

func (set *SentinelSet) form() (err error) {
	if set.Master, err = StartWith("repl-diskless-sync-delay 0"); err != nil {
		return err
	}
	if set.Replica, err = StartWith(fmt.Sprintf("replicaof %s %s", host, set.Master.port)); err != nil {
		return err
	}
	if err := set.Replica.awaitSync(); err != nil {
		return err
	}
	set.Sentinel, err = start([]string{
		fmt.Sprintf("sentinel monitor %s %s %s 1", masterName, host, set.Master.port),
		fmt.Sprintf("sentinel down-after-milliseconds %s 1500", masterName),
		fmt.Sprintf("sentinel failover-timeout %s 3000", masterName),
	}, "--sentinel")
	if err != nil {
		return err
	}
	sentinel := redis.NewSentinelClient(&redis.Options{Addr: set.Sentinel.Addr})
	defer sentinel.Close()
	return Await("the Sentinel to find the replica", func() bool {
		replicas := sentinel.Replicas(context.Background(), masterName).Val()
		return len(replicas) == 1 && replicas[0]["master-link-status"] == "ok"
	})
}

func (s *Server) awaitSync() error {
	return Await("the replica to catch up", func() bool { return s.Info("master_link_status") == "up" })
}

// Client returns a new client with default options, which follows the master.
func (set *SentinelSet) Client() *redis.Client {
	return redis.NewFailoverClient(&redis.FailoverOptions{MasterName: masterName, SentinelAddrs: []string{set.Sentinel.Addr}})
}

// Close stops all three.
func (set *SentinelSet) Close() { closeAll(set.Sentinel, set.Replica, set.Master) }
