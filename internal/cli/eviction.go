package cli

import (
	"context"
	"strconv"
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming"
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
	return showEviction(ctx, t, &c.remote, request{route: "GET /eviction"})
}

type evictionFreezeCmd struct {
	Duration time.Duration `arg:"" help:"How long, such as 30m. At most 24h."`
	remote
}

func (c *evictionFreezeCmd) Run(ctx context.Context, t *terminal) error {
	return showEviction(ctx, t, &c.remote, request{route: "PUT /eviction/freeze", query: query("for", c.Duration.String())})
}

type evictionUnfreezeCmd struct{ remote }

func (c *evictionUnfreezeCmd) Run(ctx context.Context, t *terminal) error {
	return showEviction(ctx, t, &c.remote, request{route: "DELETE /eviction/freeze"})
}

func showEviction(ctx context.Context, t *terminal, r *remote, req request) error {
	_, err := show(ctx, t, r, req, func(e ops.Eviction) {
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
	service, address := c.split()
	req := request{route: "POST /eviction/release", query: c.target(service, address, "all", strconv.FormatBool(c.All))}
	_, err := show(ctx, t, &c.remote, req, func(pairs []naming.Pair) { printPairs(t, "Removed", pairs) })
	return err
}
