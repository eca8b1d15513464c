package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cli/bench/link"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

var (
	// errWrong marks an answer that reported success and was false.
	errWrong = errors.New("wrong answer")
	// errFixedReply ends a workload that needs a server with some state.
	errFixedReply = errors.New("the server gives a fixed reply")
)

func wrong(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errWrong, fmt.Sprintf(format, args...))
}

// A trial is one round of one workload on one target.
type trial struct {
	Load
	opts       *Options
	target     Target
	label      string
	firstRound bool
	group      string // Holds everything that the trial makes.
	token      string
	web        *web
	// greetTimeout is how long a client tries to connect.
	greetTimeout time.Duration
	// fixedReply is set if the server is the bare baseline, whose answers say nothing.
	fixedReply atomic.Bool
	// misled is set once an answer was wrong.
	misled atomic.Bool
	// undo has the steps of the clean-up, which run last first.
	undo    []func(context.Context) error
	figures []Figure // Each with its one value as the median.

	mu      sync.Mutex
	conns   []*link.Conn
	clients int // How many have been given an address.
	result  *Result
}

func runTrial(ctx context.Context, opts *Options, target Target, w Workload, label string, first bool, result *Result) {
	t := &trial{
		Load: w.load, opts: opts, target: target, label: label, firstRound: first, result: result, greetTimeout: opts.Patience,
		group: "rollcall-bench-" + strings.ToLower(rand.Text()[:8]),
	}
	t.web = newWeb(t)
	stopTending := t.tend()

	switch err := t.run(ctx, w); {
	case ctx.Err() != nil:
	case errors.Is(err, errFixedReply):
		result.Skipped = err.Error()
	default:
		t.note(err)
		for _, f := range t.figures {
			result.add(f.Name, f.Unit, f.Median)
		}
	}
	t.cleanUp(context.WithoutCancel(ctx)) // It outlives an interrupt, and needs the connections tended.
	stopTending()
	link.Close(t.conns...)
	t.web.client.CloseIdleConnections()
}

func (t *trial) run(ctx context.Context, w Workload) (err error) {
	if _, err := usageOf(t.target.PIDs); err != nil && w.Name != "restart" {
		return err
	}
	if t.token, err = t.web.login(); err != nil {
		return err
	}
	return w.run(ctx, t)
}

func (t *trial) cleanUp(ctx context.Context) {
	if t.opts.Keep {
		return
	}
	for _, step := range slices.Backward(t.undo) {
		if err := step(ctx); err != nil {
			t.say("the clean-up failed, so look for what is left in the group %s: %v", t.group, err)
			t.note(fmt.Errorf("clean up the group %s: %w", t.group, err))
		}
	}
}

func (t *trial) say(format string, args ...any) {
	t.opts.Progress(t.label + ": " + fmt.Sprintf(format, args...))
}

func (t *trial) report(name, unit string, value float64) {
	t.figures = append(t.figures, Figure{Name: name, Unit: unit, Median: value})
}

// note counts a failure or a wrong answer, if err is one.
func (t *trial) note(err error) {
	if err == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if errors.Is(err, errWrong) {
		t.result.Wrong++
		t.misled.Store(true)
	} else {
		t.result.Failed++
	}
	t.result.Error = cmp.Or(t.result.Error, err.Error())
}

// tend visits each connection once a second, spread evenly so that health checks come in no waves.
func (t *trial) tend() (stop func()) {
	const parts = 50
	part := 0
	return every(time.Second/parts, func() {
		t.mu.Lock()
		conns := t.conns
		t.mu.Unlock()
		for i := part; i < len(conns); i += parts {
			conns[i].Tend(t.opts.Patience)
		}
		part = (part + 1) % parts
	})
}

type onPush = func(*link.Conn, *wire.Payload)

// dial connects client number n, which has an address of its own.
func (t *trial) dial(ctx context.Context, n int, module string, pushed onPush) (*link.Conn, error) {
	node, own := t.target.Nodes[n%len(t.target.Nodes)], addressOf(n)
	opts := link.Options{TLS: t.target.TLS, ClientIP: own.String(), Module: module, OnPush: pushed, GreetTimeout: t.greetTimeout}
	opts.Dialer.KeepAlive = -1
	// One source address has too few ports for round after round of many clients.
	if to, err := netip.ParseAddrPort(node.GRPC); err == nil && to.Addr().Is4() && to.Addr().IsLoopback() && runtime.GOOS == "linux" {
		opts.Dialer.LocalAddr = &net.TCPAddr{IP: own.AsSlice()}
	}
	if t.token != "" {
		opts.Headers = map[string]string{"accessToken": t.token}
	}
	ctx, cancel := context.WithTimeout(ctx, t.opts.Patience)
	defer cancel()
	c, err := link.Dial(ctx, node.GRPC, opts)
	if err != nil {
		return nil, err
	}
	t.fixedReply.Store(c.FixedReply)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.conns = append(t.conns, c)
	return c, nil
}

// connect adds n clients. pushed, if not nil, gives the handler of each one's pushes.
func (t *trial) connect(ctx context.Context, n int, module string, pushed func(i int) onPush) ([]*link.Conn, error) {
	conns, first := make([]*link.Conn, n), t.clients
	t.clients += n
	return conns, t.each(ctx, "connecting", n, func(i int) (err error) {
		var handler onPush
		if pushed != nil {
			handler = pushed(i)
		}
		conns[i], err = t.dial(ctx, first+i, module, handler)
		return err
	})
}

// each does step for every number below n, several at once, and stops at the first error.
func (t *trial) each(ctx context.Context, doing string, n int, step func(i int) error) error {
	t.say("%s (%d)", doing, n)
	var next atomic.Int64
	group, running := errgroup.WithContext(ctx)
	for range t.Concurrency {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n && running.Err() == nil; i = int(next.Add(1)) - 1 {
				if err := step(i); err != nil {
					return fmt.Errorf("%s: %w", doing, err)
				}
			}
			return ctx.Err()
		})
	}
	stop := every(5*time.Second, func() { t.say("%s (%d of %d)", doing, min(int(next.Load()), n), n) })
	defer stop()
	return group.Wait()
}

// await repeats step until it succeeds, for a server may show a write only after a while.
func (t *trial) await(ctx context.Context, step func() error) error {
	var deadline time.Time // From the first failure, since a step may be long.
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := step()
		if deadline.IsZero() {
			deadline = time.Now().Add(t.opts.Patience)
		}
		if err == nil || time.Now().After(deadline) {
			return err
		}
		if !clock.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}
