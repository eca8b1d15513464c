package cli

import (
	"context"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

type configCopyCmd struct{ request[editor.Copy] }

func (c *configCopyCmd) Run(ctx context.Context, t *terminal) error {
	done, err := report(ctx, t, &c.remote, ops.CopyConfigs, c.In, func(done editor.Transferred) {
		switch {
		case c.In.DryRun:
			t.printDryRun(done.Plan)
		case len(done.Conflicts) > 0:
			t.printPlan(done.Plan)
		default:
			t.printApplied(done.Plan)
			for _, key := range done.Skipped {
				t.printf("%s differs, and stays as it is", key)
			}
		}
		if n := done.Plan.Totals[plan.Skip]; n > 0 {
			t.printf("skipped: %d that %s has with other content or attributes. To replace some, select them with a pattern and -g, and give --policy overwrite", n, c.In.Namespace)
		}
	})
	if err == nil && len(done.Conflicts) > 0 {
		return fmt.Errorf("nothing was copied, since %d of the configs exist and differ; see --policy", len(done.Conflicts))
	}
	return err
}
