package harness

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
)

// A Proxy is a TCP load balancer for the HTTP and gRPC ports, on an address of
// its own. Each connection goes to the next node that accepts it.
type Proxy struct {
	IP string

	mu    sync.Mutex
	turn  int
	conns map[*net.TCPConn]struct{}
}

// StartProxy starts a Proxy before the nodes with these HTTP addresses.
func StartProxy(t testing.TB, addrs ...string) *Proxy {
	t.Helper()
	p := &Proxy{IP: IP(), conns: map[*net.TCPConn]struct{}{}}
	t.Cleanup(func() { p.Reset() })
	for _, offset := range []int{0, GRPCPort - HTTPPort} {
		var targets []string
		for _, addr := range addrs {
			target, err := net.ResolveTCPAddr("tcp", addr)
			if err != nil {
				t.Fatal(err)
			}
			target.Port += offset
			targets = append(targets, target.String())
		}
		go p.serve(t.Context(), listen(t, fmt.Sprintf("%s:%d", p.IP, HTTPPort+offset)), targets)
	}
	return p
}

// Addr returns the address to give to SDKs.
func (p *Proxy) Addr() string { return fmt.Sprintf("%s:%d", p.IP, HTTPPort) }

// Reset drops every open connection, with a TCP reset to both of its ends, and
// returns how many there were.
func (p *Proxy) Reset() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	count := len(p.conns) / 2
	for conn := range p.conns {
		_ = conn.SetLinger(0)
		_ = conn.Close()
	}
	clear(p.conns)
	return count
}

func (p *Proxy) serve(ctx context.Context, listener net.Listener, targets []string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			server, err := p.dial(ctx, targets)
			if err != nil {
				_ = client.Close()
				return
			}
			p.join(client.(*net.TCPConn), server.(*net.TCPConn))
		}()
	}
}

func (p *Proxy) dial(ctx context.Context, targets []string) (conn net.Conn, err error) {
	p.mu.Lock()
	p.turn++
	first := p.turn
	p.mu.Unlock()
	for i := range targets {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", targets[(first+i)%len(targets)])
		if err == nil {
			break
		}
	}
	return conn, err
}

// join carries bytes both ways until either end closes.
func (p *Proxy) join(a, b *net.TCPConn) {
	p.mu.Lock()
	p.conns[a], p.conns[b] = struct{}{}, struct{}{}
	p.mu.Unlock()
	carry := func(to, from *net.TCPConn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
		p.mu.Lock()
		delete(p.conns, to)
		p.mu.Unlock()
	}
	go carry(a, b)
	carry(b, a)
}
