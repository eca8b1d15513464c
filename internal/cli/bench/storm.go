package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cli/bench/link"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// What the SDKs do when they reconnect: the server check has 3 s, and the pause between attempts grows by 100 ms.
const (
	sdkGreetTimeout = 3 * time.Second
	retryStep       = 100 * time.Millisecond
)

// serve makes the fleet's addresses accept connections, as those of running
// instances do, until stop is called. Only a server on this machine can tell.
func (f *fleet) serve(ctx context.Context) (stop func(), err error) {
	listener, err := listenOnLoopback(ctx)
	if err != nil {
		return nil, err
	}
	f.port = listener.Addr().(*net.TCPAddr).Port
	var acceptor sync.WaitGroup
	acceptor.Go(func() {
		for {
			probe, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				clock.Sleep(ctx, retryStep) // Out of file descriptors, for now.
				continue
			}
			_ = probe.Close() // Nothing was written.
		}
	})
	return func() {
		_ = listener.Close() // It fails only if it is closed.
		acceptor.Wait()
	}, nil
}

// stormClients each have one instance and subscribe to another's service.
type stormClients struct {
	*fleet
	clients *sdks
	// While watching is set, short counts the lists that lack an instance.
	watching atomic.Bool
	short    atomic.Int64
	retries  atomic.Int64
}

// storm cuts every client's connection at one moment, as a failing load balancer
// does. The instances run on, so no list should lose one.
func storm(ctx context.Context, t *trial) error {
	t.Instances = (t.Connections + t.ServiceSize - 1) / t.ServiceSize * t.ServiceSize
	c := &stormClients{clients: t.newSDKs(make([]*link.Conn, t.Instances))}
	c.fleet = t.newFleet(c.clients)
	stop, err := c.serve(ctx)
	if err != nil {
		return err
	}
	defer stop()
	if err := c.gather(ctx); err != nil {
		return err
	}
	t.say("cutting %d connections", t.Instances)
	t.greetTimeout = sdkGreetTimeout
	c.watching.Store(true)
	began := time.Now()
	var gaveUp atomic.Bool
	spent := t.meter(func() {
		link.Close(c.clients.conns...)
		atOnce(t.Instances, func(i int) {
			if err := c.rejoin(ctx, i); err != nil {
				t.note(err)
				gaveUp.Store(true)
			}
		})
	})
	if !gaveUp.Load() {
		t.report("all registered", "s", spent.seconds)
	}
	t.report("retries", "", float64(c.retries.Load()))
	t.reportCost(spent, t.Instances, "client")
	t.say("watching the lists until %v have passed", t.Duration)
	clock.Sleep(ctx, t.Duration-time.Since(began))
	err = c.verify(ctx)
	c.watching.Store(false)
	if !t.fixedReply.Load() {
		t.report("short lists", "", float64(c.short.Load()))
	}
	return err
}

// gather brings in the clients, and bystanders who keep their connections and watch every service.
func (c *stormClients) gather(ctx context.Context) error {
	c.trial.clients = c.Instances
	if err := c.each(ctx, "joining", c.Instances, func(i int) error { return c.join(ctx, i) }); err != nil {
		return err
	}
	if err := c.verify(ctx); err != nil {
		return err
	}
	conns, err := c.connect(ctx, c.Concurrency, "naming", func(int) onPush { return c.pushed })
	if err != nil {
		return err
	}
	err = c.each(ctx, "subscribing", c.services(), func(s int) error {
		_, err := conns[s%len(conns)].Call(wire.TypeSubscribeService, c.clients.subscribeRequest(s))
		return err
	})
	// Lists from before the services were whole must not arrive during the storm.
	clock.Sleep(ctx, min(3*time.Second, c.Duration/2))
	return err
}

// join connects client i and replays, subscription first, as the Go SDK does.
func (c *stormClients) join(ctx context.Context, i int) error {
	conn, err := c.dial(ctx, i, "naming", c.pushed)
	if err != nil {
		return err
	}
	c.clients.conns[i] = conn
	list, err := conn.Call(wire.TypeSubscribeService, c.clients.subscribeRequest((i/c.ServiceSize+1)%c.services()))
	if err == nil {
		c.inspect(list)
		err = c.register(i)
	}
	if err != nil {
		link.Close(conn)
	}
	return err
}

func (c *stormClients) rejoin(ctx context.Context, i int) error {
	deadline := time.Now().Add(2 * c.opts.Patience)
	for pause := retryStep; ; pause += retryStep {
		err := c.join(ctx, i)
		if err == nil || ctx.Err() != nil {
			return nil //nolint:nilerr // An interrupt is not the server's failure.
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("a client gave up: %w", err)
		}
		c.retries.Add(1)
		clock.Sleep(ctx, pause)
	}
}

func (c *stormClients) pushed(_ *link.Conn, p *wire.Payload) {
	if p.Type == wire.TypeNotifySubscriber {
		c.inspect(p.Body)
	}
}

func (c *stormClients) inspect(list []byte) {
	if !c.watching.Load() {
		return
	}
	n, err := c.count(list, serviceOf(list))
	c.note(err)
	if n < c.ServiceSize {
		c.short.Add(1)
	}
}
