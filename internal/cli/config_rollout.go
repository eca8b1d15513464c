package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

type configRolloutCmd struct {
	Show    rolloutShowCmd  `cmd:"" help:"Show where a rollout stands."`
	Promote rolloutMoveCmd  `cmd:"" help:"Serve the staged version to everyone."`
	Abort   rolloutMoveCmd  `cmd:"" help:"Serve the main version to everyone again."`
	Widen   rolloutWidenCmd `cmd:"" help:"Give a manual rollout another audience."`
	Pause   rolloutMoveCmd  `cmd:"" help:"Keep an automatic rollout at its step."`
	Resume  rolloutMoveCmd  `cmd:"" help:"Give a paused rollout's step a new window."`
}

type rolloutShowCmd struct {
	request[ops.ConfigName]
	Wait time.Duration `placeholder:"DURATION" help:"Wait until the rollout is promoted; fail if it is not."`
}

func (c *rolloutShowCmd) Run(ctx context.Context, t *terminal) error {
	for deadline := time.Now().Add(c.Wait); time.Now().Before(deadline); {
		r, err := do(ctx, &c.remote, ops.GetRollout, c.In)
		// A rollout outlives the restart of a node, and so does the wait.
		if fault.KindOf(err) != fault.Unavailable && !r.OutOfTouch && r.Phase != config.Running || !clock.Sleep(ctx, time.Second) {
			break
		}
	}
	r, err := report(ctx, t, &c.remote, ops.GetRollout, c.In, t.printRollout)
	switch {
	case err != nil:
		return err
	case r.OutOfTouch:
		return errors.New("the node is out of touch with the leader: the rollout may have moved on, or another begun")
	case c.Wait > 0 && r.Phase != config.Promoted:
		return fmt.Errorf("the rollout is %s, not promoted", r.Phase)
	}
	return nil
}

func (t *terminal) printRollout(r rollout.Status) {
	t.printf("%s version %d: %s since %s", r.Subject.DataID, r.Number, r.Phase, r.Changed)
	line := func(label, text string) {
		if text != "" {
			t.printf("  %-10s %s", label, text)
		}
	}
	line("reason", r.Reason)
	line("error", r.Error)
	line("audience", r.Plan.Rule.String())
	if r.Plan.Automatic() {
		line("steps", fmt.Sprintf("%v, window %s, soak %s", r.Plan.Steps, r.Plan.Window, r.Plan.Soak))
	}
	line("check", r.Plan.CheckURL)
	if r.Tally == nil {
		return
	}
	if r.Plan.SettleForFetched {
		line("fetched", fmt.Sprintf("%d of %d, and %d said that they applied it", r.Tally.Confirmed+r.Tally.Fetched, r.Tally.Listeners(), r.Tally.Confirmed))
	} else {
		line("confirmed", fmt.Sprintf("%d of %d", r.Tally.Confirmed, r.Tally.Listeners()))
	}
	line("unknown", r.Tally.Doubt.Text)
	line("objection", r.Tally.Objection.Text)
	line("rejection", strings.TrimSuffix(r.Tally.Rejection.Text+": "+r.Tally.Error, ": "))
	for _, client := range r.Tally.Waiting {
		line("waiting", client)
	}
}

// rolloutMoveCmd is every command that moves a rollout. Its name says where to.
type rolloutMoveCmd struct {
	request[ops.ConfigName]
	Message string `short:"m" help:"Why, for the timeline."`
	plan.Review

	audience *rollout.Audience
}

func (c *rolloutMoveCmd) Run(ctx context.Context, t *terminal, parsed *kong.Context) error {
	to := map[string]config.Phase{
		"promote": config.Promoted, "abort": config.Aborted, "pause": config.Paused, "resume": config.Running, "widen": config.Running,
	}[parsed.Selected().Name]
	req := ops.ConfigRequest[rollout.Move]{ConfigName: c.In, Body: rollout.Move{To: to, Audience: c.audience, Reason: c.Message, Review: c.Review}}
	return show(ctx, t, &c.remote, ops.MoveRollout, req, func(r rollout.Status) {
		if c.DryRun {
			t.printDryRun(r.MovePlan)
			return
		}
		t.printWarnings(r.MovePlan)
		t.printRollout(r)
	})
}

type rolloutWidenCmd struct {
	rolloutMoveCmd
	rollout.Audience
}

func (c *rolloutWidenCmd) Run(ctx context.Context, t *terminal, parsed *kong.Context) error {
	c.audience = &c.Audience
	return c.rolloutMoveCmd.Run(ctx, t, parsed)
}
