package bench

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
)

// holdConnections connects the trial's clients, lets them idle, and reports what each costs.
func (t *trial) holdConnections(ctx context.Context) (clients *sdks, idling cost, err error) {
	connecting := t.meter(func() { clients, err = t.connectSDKs(ctx, t.Connections, "naming") })
	if err != nil {
		return nil, idling, err
	}
	t.say("idling for %v", t.Duration)
	idling = t.meter(func() { clock.Sleep(ctx, t.Duration) })
	n := float64(len(clients.conns))
	t.reportServer("resident before", "MB", connecting.resident[0]/megabyte)
	t.reportDifference("memory/connection", (idling.peak()-connecting.resident[0])/n/kilobyte)
	t.reportServer("cpu/connect", "µs", connecting.cpu/n*1e6)
	t.reportServer("idle cpu", "% of a core", idling.cpu/idling.seconds*100)
	t.report("connects", "/s", n/connecting.seconds)
	for _, c := range clients.conns {
		if err := c.Err(); err != nil {
			t.note(fmt.Errorf("an idle client lost its connection: %w", err))
		}
	}
	return clients, idling, nil
}

// reportDifference reports memory that was added. That is right only for a server
// that has just started: one that has been larger before has memory to spare.
func (t *trial) reportDifference(name string, kilobytes float64) {
	if t.firstRound {
		t.reportServer(name, "KB", kilobytes)
	}
}

func idle(ctx context.Context, t *trial) error {
	_, idling, err := t.holdConnections(ctx)
	if err == nil {
		t.reportMemory(idling)
	}
	return err
}

// memory adds instances to idle connections, and then load: registers and queries, half and half.
func memory(ctx context.Context, t *trial) error {
	clients, idling, err := t.holdConnections(ctx)
	if err != nil {
		return err
	}
	f := t.newFleet(clients)
	filling := t.meter(func() {
		err = t.each(ctx, "registering", t.Instances, f.register)
		t.settle(ctx)
	})
	if err == nil {
		err = f.verify(ctx)
	}
	if err != nil {
		return err
	}
	t.say("%d calls at once for %v", t.Concurrency, t.Duration)
	var answers int
	loaded := t.meter(func() {
		answers, _ = t.flatOut(ctx, t.Duration, func(int) (int, error) {
			i := rand.IntN(t.Instances)
			if rand.IntN(2) == 0 {
				return 0, f.change(i)
			}
			return f.query(rand.IntN(t.Connections), i/t.ServiceSize)
		})
	})
	n := float64(t.Instances)
	t.reportServer("cpu/new instance", "µs", filling.cpu/n*1e6)
	t.reportDifference("memory/instance, registered", (filling.peak()-idling.peak())/n/kilobyte)
	t.reportDifference("memory/instance, under load", (loaded.peak()-idling.peak())/n/kilobyte)
	t.report("throughput", "/s", float64(answers)/loaded.seconds)
	t.reportCost(loaded, answers, "call")
	return nil
}
