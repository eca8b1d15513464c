package cli

import (
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/ops"
)

// audienceFlags say whom a staged change reaches.
type audienceFlags struct {
	ToIP    []string          `name:"to-ip" group:"Staging" placeholder:"IP" help:"Only listeners on these addresses or CIDR ranges."`
	ToLabel map[string]string `group:"Staging" placeholder:"NAME=VALUE" help:"Only listeners with this label."`
	Percent *int              `group:"Staging" placeholder:"N" help:"Only this percentage of the listeners, always the same ones."`
}

func (f audienceFlags) given() bool { return f.ToIP != nil || f.ToLabel != nil || f.Percent != nil }

func (f audienceFlags) audience() map[string]any {
	audience := map[string]any{}
	if len(f.ToIP) > 0 {
		audience["ips"] = f.ToIP
	}
	if len(f.ToLabel) > 0 {
		audience["labels"] = f.ToLabel
	}
	if f.Percent != nil {
		audience["percent"] = *f.Percent
	}
	return audience
}

// editFlags are those of every command that changes configs.
type editFlags struct {
	Message string `short:"m" help:"Why, for the history."`
	Base    *int   `placeholder:"VERSION" help:"Refuse unless this is still the current version; 0 if there must be none."`
	DryRun  bool   `help:"Write nothing: show the differences, and whom a rollout would reach."`
	audienceFlags
	Steps            []int         `group:"Staging" placeholder:"5,25,100" help:"Roll out by itself through these percentages, and back on a rejection."`
	SettleForFetched bool          `group:"Staging" help:"Pass a step without reports from the applications."`
	Window           time.Duration `group:"Staging" placeholder:"2m" help:"Pause if a step is not confirmed in this time."`
	Soak             time.Duration `group:"Staging" placeholder:"30s" help:"Watch a confirmed step for this long."`
	CheckURL         string        `name:"check-url" group:"Staging" placeholder:"URL" help:"Roll back unless this answers 2xx, or if it is a Prometheus query with samples."`
}

// stage returns nil unless a staging flag was given. The node refuses flags
// that select nobody, so that a mistake never publishes to everyone.
func (f editFlags) stage() map[string]any {
	if !f.given() && f.Steps == nil && !f.SettleForFetched && f.Window == 0 && f.Soak == 0 && f.CheckURL == "" {
		return nil
	}
	stage := f.audience()
	stage["settleForFetched"], stage["checkUrl"] = f.SettleForFetched, f.CheckURL
	stage["window"], stage["soak"] = f.Window.String(), f.Soak.String()
	if len(f.Steps) > 0 {
		stage["steps"] = f.Steps
	}
	return stage
}

// send adds the flags to a change's body, and prints what came of it.
func (f editFlags) send(ctx context.Context, t *terminal, r *remote, req request, body map[string]any) error {
	body["message"], body["dryRun"] = f.Message, f.DryRun
	if f.Base != nil {
		body["base"] = *f.Base
	}
	if stage := f.stage(); stage != nil {
		body["stage"] = stage
	}
	req.body = body
	_, err := show(ctx, t, r, req, func(outcome ops.ConfigOutcome) { printOutcome(t, outcome) })
	return err
}

// withSwitch adds a field to a body only if it is on: a node that is yet to be
// upgraded refuses a field that it does not know.
func withSwitch(body map[string]any, name string, on bool) map[string]any {
	if on {
		body[name] = true
	}
	return body
}

func printOutcome(t *terminal, outcome ops.ConfigOutcome) {
	for _, warning := range outcome.Warnings {
		t.warnf("warning: %s", warning)
	}
	if len(outcome.Changes) == 0 {
		t.printf("nothing has changed")
		return
	}
	for _, change := range outcome.Changes {
		t.content([]byte(change.Diff))
	}
	would := ""
	if outcome.DryRun {
		would = "would be "
	}
	for _, dataID := range outcome.Overwritten {
		t.warnf("%s was changed outside the release, which takes its place; the history keeps that change", dataID)
	}
	for _, change := range outcome.Changes {
		what := string(change.Op)
		if outcome.Target != nil {
			what = "staged"
		}
		t.printf("%s %s%s as version %d", change.DataID, would, what, change.Version)
	}
	if target := outcome.Target; target != nil {
		warnUnreachable(t, target.Silent)
		t.printf("%d of %d listeners match", len(target.Matching), target.Listeners)
		for _, client := range target.Matching {
			t.printf("  %s", client)
		}
	}
}
