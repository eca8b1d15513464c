package cli

import (
	"context"
	"reflect"

	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// stageFlags are those of every command that can begin a rollout.
type stageFlags struct{ rollout.Stage }

// stage returns nil unless a staging flag was given. The node refuses flags
// that select nobody, so that a mistake never publishes to everyone.
func (f stageFlags) stage() *rollout.Stage {
	if reflect.ValueOf(f.Stage).IsZero() {
		return nil
	}
	return &f.Stage
}

// submit carries out a change of configs, and prints what came of it.
func submit[In any](ctx context.Context, t *terminal, r *remote, op ops.Operation[In, editor.Outcome], in In) error {
	_, err := report(ctx, t, r, op, in, func(outcome editor.Outcome) { printOutcome(t, outcome) })
	return err
}

func printOutcome(t *terminal, outcome editor.Outcome) {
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
