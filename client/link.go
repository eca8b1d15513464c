package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

const (
	// idleAfter is the quiet time after which the connection is checked. That is
	// also the sign of life that keeps this client's instances registered.
	idleAfter = 5 * time.Second
	// The pause between two rounds over all servers doubles within these bounds.
	leastPause, mostPause = 100 * time.Millisecond, 4 * time.Second
)

// A link is the state of the client's one connection.
type link struct {
	mu   sync.Mutex
	conn *conn
	// failure is why there is none, once every server has been tried.
	failure error
	changed wake.Broadcast
	ip      string
}

func (l *link) set(conn *conn, failure error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conn, l.failure = conn, failure
	l.changed.Send()
}

// learnIP keeps the first address, so that the client's identity never changes.
func (l *link) learnIP(local net.Addr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if tcp, ok := local.(*net.TCPAddr); ok && l.ip == "" {
		l.ip = tcp.IP.String()
	}
}

func (l *link) localIP() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ip
}

// connection returns the connection. It waits while one is being sought, but
// fails at once when every server is down.
func (c *Client) connection(ctx context.Context) (*conn, error) {
	for {
		c.link.mu.Lock()
		conn, failure, changed := c.link.conn, c.link.failure, c.link.changed.Next()
		c.link.mu.Unlock()
		switch {
		case c.life.Err() != nil:
			return nil, ErrClosed
		case conn != nil:
			return conn, nil
		case failure != nil:
			return nil, unavailable(failure)
		}
		select {
		case <-changed:
		case <-c.life.Done():
		case <-ctx.Done():
			return nil, unavailable(ctx.Err())
		}
	}
}

// call makes one call on the current connection, with a token if there is a user.
func (c *Client) call(ctx context.Context, kind string, request, reply any) error {
	conn, err := c.connection(ctx)
	if err != nil {
		return err
	}
	return c.withToken(ctx, conn.server, func(token string) error {
		ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout)
		defer cancel()
		return conn.call(ctx, token, kind, request, reply)
	})
}

// stayConnected walks the servers in turn, from a random one on.
func (c *Client) stayConnected() {
	next, failures, pause := rand.IntN(len(c.servers)), 0, leastPause
	for c.life.Err() == nil {
		to := c.servers[next%len(c.servers)]
		next++
		conn, err := c.dial(to)
		if err == nil {
			failures, pause = 0, leastPause
			c.use(conn)
			// A fleet that lost its node must not arrive at the next as one.
			clock.Sleep(c.life, rand.N(leastPause))
			continue
		}
		failures++
		if failures == len(c.servers) && c.life.Err() == nil {
			c.opts.Logger.Warn("no Rollcall server can be reached", "error", err)
		}
		if failures%len(c.servers) == 0 {
			c.link.set(nil, err)
			clock.Sleep(c.life, jittered(pause))
			pause = min(2*pause, mostPause)
		}
	}
}

// use serves a connection until it fails.
func (c *Client) use(conn *conn) {
	var reading sync.WaitGroup
	defer reading.Wait()
	defer conn.close()
	reading.Go(func() {
		defer conn.end()
		_ = conn.Serve(func(push *wire.Payload) error { return c.answer(conn, push) }) // Whatever ends it, the next server is tried.
	})
	c.link.set(conn, nil)
	defer c.link.set(nil, nil)
	c.wakeAll()
	for {
		idle := time.Since(time.Unix(0, conn.lastAnswer.Load()))
		if idle >= idleAfter && !c.healthy(conn) {
			return
		}
		select {
		case <-conn.ended:
			return
		case <-time.After(time.Second):
		}
	}
}

func (c *Client) healthy(conn *conn) bool {
	ctx, cancel := context.WithTimeout(c.life, c.opts.Timeout)
	defer cancel()
	return conn.call(ctx, "", wire.TypeHealthCheck, struct{}{}, nil) == nil
}

// answer handles one push. A list is acknowledged only once Pick draws from it,
// which is what a drain takes as its proof.
func (c *Client) answer(conn *conn, push *wire.Payload) error {
	var message struct {
		wire.ConfigChangeNotifyRequest
		wire.ServiceInfoMessage
	}
	if err := wire.Unmarshal(push.Body, &message); err != nil {
		return err
	}
	ack := wire.OK()
	ack.RequestID = message.RequestID
	switch push.Type {
	case wire.TypeNotifySubscriber:
		info := message.ServiceInfo
		c.each(topic{group: info.GroupName, name: info.Name, service: true}, func(f *follower) { f.receive(conn, info) })
	case wire.TypeConfigChangeNotify:
		c.each(topic{group: message.Group, name: message.DataID}, (*follower).wake)
	case wire.TypeClientDetection:
	case "ConnectResetRequest":
		return errors.Join(conn.Ack(push.Type, ack), net.ErrClosed)
	default:
		return nil
	}
	return conn.Ack(push.Type, ack)
}

func jittered(d time.Duration) time.Duration { return d/2 + rand.N(d/2+1) }
