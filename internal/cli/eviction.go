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
	return showEviction(ctx, t, &c.remote, ops.ShowEviction, ops.None{})
}

type evictionFreezeCmd struct {
	ops.Freezing
	remote
}

func (c *evictionFreezeCmd) Run(ctx context.Context, t *terminal) error {
	return showEviction(ctx, t, &c.remote, ops.Freeze, c.Freezing)
}

type evictionUnfreezeCmd struct{ remote }

func (c *evictionUnfreezeCmd) Run(ctx context.Context, t *terminal) error {
	return showEviction(ctx, t, &c.remote, ops.Unfreeze, ops.None{})
}

func showEviction[In any](ctx context.Context, t *terminal, r *remote, op ops.Operation[In, inspect.Eviction], in In) error {
	_, err := report(ctx, t, r, op, in, func(e inspect.Eviction) {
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
	})
	return err
}

type evictionReleaseCmd struct {
	subjectArgs
	All bool `help:"Release every hold."`
	anywhere
	remote
}

func (c *evictionReleaseCmd) Run(ctx context.Context, t *terminal) error {
	in := ops.HoldRelease{Target: c.target(c.split()), All: c.All}
	_, err := report(ctx, t, &c.remote, ops.ReleaseHolds, in, func(pairs []naming.Pair) { printPairs(t, "Removed", pairs) })
	return err
}
