package client

import (
	"context"
	"errors"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// A topic is a config or a service that pushes are about.
type topic struct {
	group, name string
	service     bool
}

// A follower keeps one thing in step with the server, on a goroutine of its own,
// so that a slow or refused one holds up no other.
type follower struct {
	topic topic
	// sync is called at the start, after each push and reconnect, and now and then.
	sync func(context.Context) error
	// leave tells the server that nobody follows the topic any more.
	leave func(context.Context) error
	// receive takes a pushed list, on the connection's goroutine.
	receive func(*conn, wire.ServiceInfo)
	// look is called every second, and takes nothing from the server.
	look func()

	woken wake.Signal
	// confirmed is the md5 that the server last agreed with. Client.mu guards it.
	confirmed string
}

func (f *follower) wake() { f.woken.Send() }

// attach has pushes delivered to f from now on.
func (c *Client) attach(f *follower) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f.woken = wake.NewSignal()
	if c.followers[f.topic] == nil {
		c.followers[f.topic] = map[*follower]struct{}{}
	}
	c.followers[f.topic][f] = struct{}{}
}

func (c *Client) detach(f *follower) {
	c.mu.Lock()
	delete(c.followers[f.topic], f)
	last := len(c.followers[f.topic]) == 0
	if last {
		delete(c.followers, f.topic)
	}
	c.mu.Unlock()
	if last && f.leave != nil {
		_ = f.leave(c.life) // If it fails, the server pushes in vain until the connection ends.
		// That may have undone what a new follower of the topic has just asked for.
		c.each(f.topic, (*follower).wake)
	}
}

func (c *Client) each(t topic, visit func(*follower)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for f := range c.followers[t] {
		visit(f)
	}
}

// share wakes the followers of f's config that hold another md5. The server keeps
// one per connection, so it pushes nothing more once any of them is up to date.
func (c *Client) share(f *follower, md5 string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.confirmed == md5 {
		return
	}
	f.confirmed = md5
	for other := range c.followers[f.topic] {
		if other.confirmed != md5 {
			other.wake()
		}
	}
}

func (c *Client) wakeAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, followers := range c.followers {
		for f := range followers {
			f.wake()
		}
	}
}

// follow runs an attached follower until ctx ends or the client is closed.
func (c *Client) follow(ctx context.Context, f *follower) {
	c.mu.Lock() // Close must not find the count of goroutines at zero meanwhile.
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return
	}
	c.running.Go(func() {
		defer c.detach(f)
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.life, cancel)()
		c.keepInStep(ctx, f)
	})
}

func (c *Client) keepInStep(ctx context.Context, f *follower) {
	var looks <-chan time.Time
	if f.look != nil {
		looks = time.Tick(time.Second)
	}
	due, pause := time.NewTimer(0), leastPause
	for {
		select {
		case <-ctx.Done():
			return
		case <-looks:
			f.look()
			continue
		case <-f.woken:
		case <-due.C:
		}
		err := f.sync(ctx)
		if err == nil {
			pause = leastPause
			due.Reset(jittered(c.opts.Recheck))
			continue
		}
		if pause == leastPause && ctx.Err() == nil && !errors.Is(err, ErrUnavailable) {
			c.opts.Logger.Warn("cannot keep in step with the server", "group", f.topic.group, "name", f.topic.name, "error", err)
		}
		due.Reset(jittered(pause))
		pause = min(2*pause, mostPause)
	}
}
