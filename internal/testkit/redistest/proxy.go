package redistest

import (
	"context"
	"io"
	"net"
	"slices"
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
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		client.Close()
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	p.work.Go(func() {
		_, _ = io.Copy(server, client) // any error ends the connection
		server.Close()
	})
	replies := make(chan delayed, 1024)
	defer close(replies)
	p.work.Go(func() {
		defer client.Close()
		for reply := range replies {
			time.Sleep(time.Until(reply.due))
			_, _ = client.Write(reply.data) // a client that has gone ends the copy above
		}
	})
	for buffer := make([]byte, 32<<10); ; {
		n, err := server.Read(buffer)
		if err != nil || p.cut.Swap(false) {
			return
		}
		if !p.swallow.Swap(false) {
			replies <- delayed{slices.Clone(buffer[:n]), time.Now().Add(time.Duration(p.delay.Load()))}
		}
	}
}

// delayed is data on its way to a client. As on a long cable, it does not hold up the data behind it.
type delayed struct {
	data []byte
	due  time.Time
}

// Close ends every connection.
func (p *Proxy) Close() {
	p.listener.Close()
	p.stop()
	p.work.Wait()
}
