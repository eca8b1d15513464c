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
func (s *Server) admit(socket net.Conn) *conn {
	ready := s.opts.Ready()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !ready || s.draining:
		s.metrics.refused.WithLabelValues("not-ready").Inc()
	case len(s.conns) >= 2*s.opts.MaxConnections:
		// The limit proper is applied in the handshake, where the refusal can name it.
		s.metrics.refused.WithLabelValues("limit").Inc()
	default:
		c := newConn(s, socket)
		s.conns[c] = struct{}{}
		return c
	}
	_ = socket.Close() // Nothing was said on it.
	return nil
}

// serve runs a connection until its socket is closed.
func (c *conn) serve(ctx context.Context) {
	s := c.server
	defer func() {
		c.end(closed)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	}()
	defer s.survive("connection", nil)
	if err := c.link.Serve(ctx); errors.Is(err, h2.ErrPanic) {
		s.opts.Logger.Error("panic in the gRPC server", "in", "connection", "panic", err)
	}
}

// refuseFull counts a client that came when there was no room, and says so.
func (s *Server) refuseFull() error {
	s.metrics.refused.WithLabelValues("limit").Inc()
	return fmt.Errorf("this node is at its limit of %d connections", s.opts.MaxConnections)
}

func (s *Server) snapshot() []*conn { return timeslice.Collect(&s.mu, maps.Keys(s.conns)) }

// sweep gives up on late acks, probes quiet clients, ends mute ones, and closes sockets that have no stream.
func (s *Server) sweep() {
	now := s.opts.Clock.Now().Ran
	for c := range timeslice.Values(s.snapshot(), 1) {
		c.expirePushes()
		c.judge(now)
	}
}

// judge acts on the time that c has spent in its state.
func (c *conn) judge(now time.Duration) {
	state := c.state()
	heard := c.heard.Swap(false)
	if state != c.judged.state || heard && state == live {
		c.judged = verdict{state: state, since: now}
	}
	spent := now - c.judged.since
	switch {
	case state == opening && spent >= setupLimit, state == ended && spent >= lingerLimit:
		c.abort()
	case state != live:
	case spent >= quietLimit+answerLimit:
		c.end(mute)
	case spent >= quietLimit && !c.judged.probed:
		c.judged.probed = true
		go c.probe()
	}
}

// Count returns the number of connected clients.
func (s *Server) Count() int { return int(s.clients.Load()) }

// Clients describes the connected clients, in no order.
func (s *Server) Clients() []auth.Client {
	conns := s.snapshot()
	clients := make([]auth.Client, 0, len(conns))
	for c := range timeslice.Values(conns, 1) {
		if c.state() == live {
			clients = append(clients, c.who())
		}
	}
	return clients
}

// Shed makes up to n clients, picked at random, move to another node, and
// returns how many it told. Their instances are held while they move.
func (s *Server) Shed(n int) int { return s.shedWhere(n, func(*conn) bool { return true }) }

// ShedClient is Shed for the client with that connection id, if it is connected.
func (s *Server) ShedClient(connID string) int {
	return s.shedWhere(1, func(c *conn) bool { return c.client.ConnID == connID })
}

func (s *Server) shedWhere(n int, wanted func(*conn) bool) (told int) {
	for _, c := range s.snapshot() {
		if told < n && c.state() == live && wanted(c) {
			c.end(shed)
			told++
		}
	}
	return told
}

// Drain refuses new connections from now on and sheds all clients, spread over
// the given time so that the other nodes are not rushed. It hurries if ctx ends.
func (s *Server) Drain(ctx context.Context, over time.Duration) {
	s.mu.Lock()
	s.draining = true
	s.mu.Unlock()
	const step = 50 * time.Millisecond
	clients, steps := s.Count(), int(over/step)
	for left := steps - 1; left > 0; left-- {
		s.Shed(s.Count() - clients*left/steps)
		if s.Count() == 0 || !clock.Sleep(ctx, step) {
			break
		}
	}
	for _, c := range s.snapshot() {
		c.end(shed)
	}
}
