package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cli/bench/link"
)

var errNotRestarted = errors.New("the server was not restarted")

// restart fills the server and waits for somebody to restart it. The time runs
// from the loss of the first connection until a config is read right again.
func restart(ctx context.Context, t *trial) error {
	clients, err := t.connectWriters(ctx, "naming")
	if err != nil {
		return err
	}
	s, err := t.newConfigSet(ctx, clients)
	if err != nil {
		return err
	}
	f := t.newFleet(clients)
	stop, err := f.serve(ctx)
	if err != nil {
		return err
	}
	defer stop()
	if err := f.fill(ctx); err != nil {
		return err
	}
	clock.Sleep(ctx, min(2*time.Second, t.opts.WarmUp))
	t.say("restart the server now, within %v", t.Duration)
	ended := func(c *link.Conn) bool { return c.Err() != nil }
	for deadline := time.Now().Add(t.Duration); !slices.ContainsFunc(clients.conns, ended); {
		if time.Now().After(deadline) || !clock.Sleep(ctx, 10*time.Millisecond) {
			return errNotRestarted
		}
	}
	lost := time.Now()
	link.Close(clients.conns...)
	if err := awaitReturn(ctx, s, clients); err != nil {
		return err
	}
	t.report("serving again", "s", time.Since(lost).Seconds())
	return replay(ctx, f, s, clients)
}

func awaitReturn(ctx context.Context, s *configSet, clients *sdks) error {
	wasDown := false // A server that only dropped a connection has not restarted.
	for deadline := time.Now().Add(s.Duration); ; clock.Sleep(ctx, 20*time.Millisecond) {
		conn, err := s.dial(ctx, 0, "naming", nil)
		if err == nil {
			clients.conns[0] = conn
			if err = s.read(0, s.Configs-1); err == nil && wasDown {
				return nil
			}
			link.Close(conn)
		}
		if err != nil && !wasDown {
			wasDown = true
			s.say("the server is down")
		}
		if !wasDown && time.Now().After(deadline) {
			return errNotRestarted
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("the server did not come back: %w", err)
		}
	}
}

// replay counts the lists that the server has whole by itself, and then has the clients register again.
func replay(ctx context.Context, f *fleet, s *configSet, clients *sdks) error {
	conns, err := f.connect(ctx, len(clients.conns), "naming", nil)
	if err != nil {
		return err
	}
	clients.conns = conns
	var whole atomic.Int64
	err = f.each(ctx, "counting whole lists", f.services(), func(service int) error {
		if _, err := f.query(service, service); err == nil {
			whole.Add(1)
		}
		return nil
	})
	if err != nil {
		return err
	}
	f.report("lists whole before the replay", "%", 100*float64(whole.Load())/float64(f.services()))
	began := time.Now()
	if err := f.each(ctx, "registering again", f.Instances, f.register); err != nil {
		return err
	}
	f.report("replay", "s", time.Since(began).Seconds())
	return errors.Join(f.verify(ctx), s.verify(ctx))
}
