package redistest

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A Proxy stands between clients and a server, and loses or delays the server's replies.
type Proxy struct {
	Addr string

	target   string
	listener net.Listener
	stop     context.CancelFunc
	work     sync.WaitGroup

	cut, swallow atomic.Bool
	delay        atomic.Int64
}

// StartProxy forwards a free loopback port to the server at target.
func StartProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	p := &Proxy{Addr: listener.Addr().String(), target: target, listener: listener, stop: stop}
	p.work.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.work.Go(func() { p.serve(ctx, client) })
		}
	})
	return p, nil
}

// CutNextReply closes the connection that the next reply comes on, in place of passing it.
func (p *Proxy) CutNextReply() { p.cut.Store(true) }

// SwallowNextReply loses the next reply and leaves its connection open.
func (p *Proxy) SwallowNextReply() { p.swallow.Store(true) }

// Delay holds up each reply from now on.
func (p *Proxy) Delay(d time.Duration) { p.delay.Store(int64(d)) }

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	p.work.Go(func() {
		_, _ = io.Copy(server, client) // any error ends the connection
		server.Close()
	})
	for reply := make([]byte, 1<<20); ; {
		n, err := server.Read(reply)
		if err != nil || p.cut.Swap(false) {
			return
		}
		if p.swallow.Swap(false) {
			continue
		}
		time.Sleep(time.Duration(p.delay.Load()))
		if _, err := client.Write(reply[:n]); err != nil {
			return
		}
	}
}

// Close ends every connection.
func (p *Proxy) Close() {
	p.listener.Close()
	p.stop()
	p.work.Wait()
}
