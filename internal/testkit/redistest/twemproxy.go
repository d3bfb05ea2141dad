package redistest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/redis/go-redis/v9"
)

// ErrNoTwemproxy means that twemproxy is not installed. Debian's package is nutcracker.
var ErrNoTwemproxy = errors.New("nutcracker is not on PATH")

const twemproxyShards = 4

// A Twemproxy is four servers behind a proxy that sends each script wherever its first key belongs.
type Twemproxy struct {
	Shards []*Server

	addr string
	cmd  *exec.Cmd
}

// StartTwemproxy runs the servers and the proxy. With hashTags the proxy hashes only a key's tag.
func StartTwemproxy(hashTags bool) (*Twemproxy, error) {
	p := &Twemproxy{addr: net.JoinHostPort(host, freePort())}
	if err := p.start(hashTags); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Twemproxy) start(hashTags bool) error {
	program, err := exec.LookPath("nutcracker")
	if err != nil {
		return ErrNoTwemproxy
	}
	config := fmt.Sprintf("pool:\n  listen: %s\n  redis: true\n  hash: murmur\n  distribution: modula\n", p.addr)
	if hashTags {
		config += "  hash_tag: \"{}\"\n"
	}
	config += "  servers:\n"
	for range twemproxyShards {
		shard, err := Start()
		if err != nil {
			return err
		}
		p.Shards, config = append(p.Shards, shard), config+"   - "+shard.Addr+":1\n"
	}
	file := filepath.Join(p.Shards[0].dir, "twemproxy.yml")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		return err
	}
	cmd := exec.Command(program, "--conf-file", file, "--stats-addr", host, "--stats-port", freePort())
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd = cmd
	return Await("twemproxy to start", func() bool {
		conn, err := net.DialTimeout("tcp", p.addr, time.Second)
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
}

// Client returns a new client. twemproxy hangs up on a command that it does not know, and go-redis starts
// every connection with HELLO, so the client answers that itself.
func (p *Twemproxy) Client() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: p.addr, Protocol: 2, DisableIdentity: true})
	client.AddHook(noHello{})
	return client
}

type noHello struct{}

func (noHello) DialHook(next redis.DialHook) redis.DialHook { return next }

func (noHello) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (noHello) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() == "hello" {
			return redis.Nil // any error of Redis's own kind means "not supported"
		}
		return next(ctx, cmd)
	}
}

// Close stops the proxy and the servers.
func (p *Twemproxy) Close() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // fails only if it has ended already
		_ = p.cmd.Wait()
	}
	closeAll(p.Shards...)
}
