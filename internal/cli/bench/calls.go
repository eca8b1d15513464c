package bench

import (
	"context"
	"math/rand/v2"
)

// callWorkload measures one kind of call, over either protocol.
type callWorkload func(context.Context, *trial, protocol) error

func overGRPC(w callWorkload) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		module := "naming"
		if t.Configs > 0 {
			module = "config"
		}
		clients, err := t.connectSDKs(ctx, t.Concurrency, module)
		if err != nil {
			return err
		}
		return w(ctx, t, clients)
	}
}

func overHTTP(w callWorkload) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error { return w(ctx, t, t.web) }
}

// inTurn returns a function that leads each worker round its own share of n things.
func (t *trial) inTurn(n int) func(worker int) int {
	steps := make([]int, t.Concurrency)
	return func(worker int) int {
		if worker+steps[worker]*t.Concurrency >= n {
			steps[worker] = 0
		}
		steps[worker]++
		return (worker + (steps[worker]-1)*t.Concurrency) % n
	}
}

func register(ctx context.Context, t *trial, p protocol) error {
	f, next := t.newFleet(p), t.inTurn(t.Instances)
	if err := f.fill(ctx); err != nil {
		return err
	}
	t.measureCalls(ctx, func(worker int) (int, error) { return 0, f.change(next(worker)) })
	return f.verify(ctx)
}

func query(ctx context.Context, t *trial, p protocol) error {
	owners := p
	if p == t.web { // Instances that were registered over HTTP would expire for want of beats.
		var err error
		if owners, err = t.connectSDKs(ctx, t.Concurrency, "naming"); err != nil {
			return err
		}
	}
	f := t.newFleet(owners)
	if err := f.fill(ctx); err != nil {
		return err
	}
	asking := *f
	asking.protocol = p
	t.measureCalls(ctx, func(worker int) (int, error) { return asking.query(worker, rand.IntN(f.services())) })
	return nil
}

func beat(ctx context.Context, t *trial, p protocol) error {
	if t.Instances == 0 { // Over gRPC it is the connection that beats.
		t.measureCalls(ctx, func(worker int) (int, error) { return 0, p.beat(registration{client: worker}) })
		return nil
	}
	f, next := t.newFleet(p), t.inTurn(t.Instances)
	if err := f.fill(ctx); err != nil {
		return err
	}
	t.measureCalls(ctx, func(worker int) (int, error) {
		i := next(worker)
		return 0, p.beat(registration{client: i, service: serviceName(i / t.ServiceSize), ip: addressOf(i).String(), port: f.port})
	})
	return f.verify(ctx)
}

func read(ctx context.Context, t *trial, p protocol) error {
	s, err := t.newConfigSet(ctx, p)
	if err != nil {
		return err
	}
	t.measureCalls(ctx, func(worker int) (int, error) { return 0, s.read(worker, rand.IntN(t.Configs)) })
	return nil
}

func publish(ctx context.Context, t *trial, p protocol) error {
	s, err := t.newConfigSet(ctx, p)
	if err != nil {
		return err
	}
	next := t.inTurn(t.Configs)
	t.measureCalls(ctx, func(worker int) (int, error) {
		i := next(worker)
		s.configs[i].Lock()
		defer s.configs[i].Unlock()
		s.configs[i].rev++
		return 0, s.publish(i)
	})
	return s.verify(ctx)
}
