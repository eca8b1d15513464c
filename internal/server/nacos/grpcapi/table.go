package grpcapi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/h2"
)

const (
	sweepPeriod = 500 * time.Millisecond
	// A client that is silent for quietLimit is asked whether it is there, and
	// is given answerLimit to say anything. Both are Nacos's figures; a live SDK
	// speaks every 5 s.
	quietLimit  = 20 * time.Second
	answerLimit = 5 * time.Second
	// setupLimit is how long a socket may stay open without becoming a client.
	setupLimit = 20 * time.Second
	// lingerLimit is how long a socket outlives its stream, so that the calls
	// under way get their answers.
	lingerLimit = 3 * time.Second
)

// admit returns the conn of a new socket, or closes that and returns nil.
func (d *Server) admit(socket net.Conn) *conn {
	ready := d.opts.Ready()
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case !ready || d.draining:
		d.metrics.refused.WithLabelValues("not-ready").Inc()
	case len(d.conns) >= 2*d.opts.MaxConnections:
		// The limit proper is applied in the handshake, where the refusal can name it.
		d.metrics.refused.WithLabelValues("limit").Inc()
	default:
		c := newConn(d, socket)
		d.conns[c] = struct{}{}
		return c
	}
	_ = socket.Close() // Nothing was said on it.
	return nil
}

// serve runs a connection until its socket is closed.
func (c *conn) serve(ctx context.Context) {
	d := c.door
	defer func() {
		c.end(closed)
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.conns, c)
	}()
	defer d.survive("connection", nil)
	if err := c.link.Serve(ctx); errors.Is(err, h2.ErrPanic) {
		d.opts.Logger.Error("panic in the gRPC door", "in", "connection", "panic", err)
	}
}

// refuseFull counts a client that came when there was no room, and says so.
func (d *Server) refuseFull() error {
	d.metrics.refused.WithLabelValues("limit").Inc()
	return fmt.Errorf("this node is at its limit of %d connections", d.opts.MaxConnections)
}

func (d *Server) snapshot() []*conn { return timeslice.Collect(&d.mu, maps.Keys(d.conns)) }

// sweep gives up on late acks, probes quiet clients, ends mute ones, and closes sockets that have no stream.
func (d *Server) sweep() {
	now := d.opts.Clock.Now().Ran
	for c := range timeslice.Values(d.snapshot(), 1) {
		if c.expirePushes(); !c.judge(now) {
			c.abort()
		}
	}
}

// judge acts on the time that c has spent in its state, and reports whether to keep its socket.
func (c *conn) judge(now time.Duration) bool {
	state := c.state()
	if heard := c.heard.Swap(false); state != c.judged.state || heard && state == live {
		c.judged = verdict{state: state, since: now}
	}
	spent := now - c.judged.since
	switch {
	case state == opening:
		return spent < setupLimit
	case state == ended:
		return spent < lingerLimit
	case spent >= quietLimit+answerLimit:
		c.end(mute)
	case spent >= quietLimit && !c.judged.probed:
		c.judged.probed = true
		go c.probe()
	}
	return true
}

// Count returns the number of connected clients.
func (d *Server) Count() int { return int(d.clients.Load()) }

// Clients describes the connected clients, in no order.
func (d *Server) Clients() []auth.Client {
	conns := d.snapshot()
	clients := make([]auth.Client, 0, len(conns))
	for c := range timeslice.Values(conns, 1) {
		if c.state() == live {
			clients = append(clients, c.client)
		}
	}
	return clients
}

// Shed makes up to n clients, picked at random, move to another node, and
// returns how many it told. Their instances are held while they move.
func (d *Server) Shed(n int) int {
	told := 0
	for _, c := range d.snapshot() {
		if told < n && c.state() == live {
			c.end(shed)
			told++
		}
	}
	return told
}

// ShedClient is Shed for the client with that connection id, if it is connected.
func (d *Server) ShedClient(connID string) int {
	for _, c := range d.snapshot() {
		if c.state() == live && c.client.ConnID == connID {
			c.end(shed)
			return 1
		}
	}
	return 0
}

// Drain refuses new connections from now on and sheds all clients, spread over
// the given time so that the other nodes are not rushed. It hurries if ctx ends.
func (d *Server) Drain(ctx context.Context, over time.Duration) {
	d.mu.Lock()
	d.draining = true
	d.mu.Unlock()
	const step = 50 * time.Millisecond
	clients, steps := d.Count(), int(over/step)
	for left := steps - 1; left > 0; left-- {
		if d.Shed(d.Count() - clients*left/steps); d.Count() == 0 || !clock.Sleep(ctx, step) {
			break
		}
	}
	for _, c := range d.snapshot() {
		c.end(shed)
	}
}
