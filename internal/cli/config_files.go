package cli

import (
	"context"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// Configs may hold secrets, so what these commands create is private.
const (
	privateFile      = 0o600
	privateDirectory = 0o700
)

type configImportCmd struct {
	File string `arg:"" help:"Zip archive that Rollcall or Nacos exported, or - for standard input."`
	editor.Transfer
	remote
}

func (c *configImportCmd) Run(ctx context.Context, t *terminal) error {
	zipped, err := readInput(t, c.File)
	if err != nil {
		return err
	}
	done, err := report(ctx, t, &c.remote, ops.ImportConfigs, ops.ConfigImport{Transfer: c.Transfer, RawBody: zipped}, func(done editor.Transferred) {
		if c.DryRun {
			t.printDryRun(done.Plan)
			return
		}
		list := func(what string, keys []config.Key) {
			for _, key := range keys {
				t.printf("%-8s %s/%s", what, key.Group, key.DataID)
			}
		}
		list("imported", done.Written)
		list("same", done.Unchanged)
		list("skipped", done.Skipped)
		list("exists", done.Conflicts)
		for _, entry := range done.Ignored {
			t.printf("ignored  %s: %s", entry.Name, entry.Reason)
		}
		for _, entry := range done.Lost {
			t.printf("note     %s: %s", entry.Name, entry.Reason)
		}
	})
	if err == nil && len(done.Conflicts) > 0 {
		return fmt.Errorf("nothing was imported, since %d of the configs exist and differ; see --policy", len(done.Conflicts))
	}
	return err
}
