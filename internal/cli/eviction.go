package cli

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type evictionCmd struct {
	Status   evictionStatusCmd   `cmd:"" help:"List held and drained instances."`
	Freeze   evictionFreezeCmd   `cmd:"" help:"Remove no instance for a time, unless it deregisters."`
	Unfreeze evictionUnfreezeCmd `cmd:"" help:"End a freeze."`
	Release  evictionReleaseCmd  `cmd:"" help:"Remove held instances now."`
}

type evictionStatusCmd struct{ remote }

func (c *evictionStatusCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.ShowEviction, ops.None{}, t.printEviction)
}

type evictionFreezeCmd struct{ request[ops.Freezing] }

func (c *evictionFreezeCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.Freeze, c.In, t.printEviction)
}

type evictionUnfreezeCmd struct{ remote }

func (c *evictionUnfreezeCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.Unfreeze, ops.None{}, t.printEviction)
}

func (t *terminal) printEviction(e inspect.Eviction) {
	if e.FrozenUntil.IsZero() {
		t.printf("Eviction is on. %d held, %d drained.", len(e.Holds), len(e.Drains))
	} else {
		t.printf("Eviction is frozen until %s. %d held, %d drained.", e.FrozenUntil, len(e.Holds), len(e.Drains))
	}
	var rows [][]any
	for _, h := range e.Holds {
		rows = append(rows, []any{serviceName(h.Service), h.Addr, "held", h.Cause, "", ""})
	}
	for _, d := range e.Drains {
		rows = append(rows, []any{serviceName(d.Service), d.Addr, "drained", "operator", d.Drain.Actor, d.Drain.Until})
	}
	t.table("SERVICE\tADDRESS\tSTATE\tCAUSE\tBY\tUNTIL", rows)
}

type evictionReleaseCmd struct {
	subjectArgs
	All bool `help:"Release every hold."`
	anywhere
	remote
}

func (c *evictionReleaseCmd) Run(ctx context.Context, t *terminal) error {
	in := ops.HoldRelease{Target: c.target(c.split()), All: c.All}
	return show(ctx, t, &c.remote, ops.ReleaseHolds, in, func(pairs []naming.Pair) { printPairs(t, "Removed", pairs) })
}
