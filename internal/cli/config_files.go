package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// Configs may hold secrets, so what these commands create is private.
const (
	privateFile      = 0o600
	privateDirectory = 0o700
)

type configExportCmd struct {
	File    string `arg:"" help:"Zip archive to write."`
	Pattern string `arg:"" optional:"" help:"Only dataIds like this, in which * is any text."`
	someConfigs
}

func (c *configExportCmd) Run(ctx context.Context, t *terminal) error {
	list, err := do(ctx, &c.remote, ops.ListConfigs, ops.ConfigListing{ConfigSelection: c.selection(c.Pattern), Limit: 1})
	if err != nil {
		return err
	}
	if list.Total == 0 {
		return fmt.Errorf("no config matches in %s/%s; --group '*' looks in all groups", c.Namespace, c.Group)
	}
	body, err := open(ctx, &c.remote, ops.ExportConfigs, c.selection(c.Pattern))
	if err != nil {
		return err
	}
	defer body.Close()
	zipped, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	if err := os.WriteFile(c.File, zipped, privateFile); err != nil {
		return err
	}
	held, err := archive.Read(zipped, c.Namespace, config.Limits{ContentBytes: longestInput, BatchBytes: longestInput, BatchConfigs: 1 << 20})
	if err != nil {
		return err
	}
	if c.JSON {
		t.json(map[string]any{"configs": len(held.Changes), "lost": append([]archive.Ignored{}, held.Lost...)})
		return nil
	}
	t.printf("wrote %d configs of %s/%s to %s", len(held.Changes), c.Namespace, c.Group, c.File)
	for _, entry := range held.Lost {
		t.warnf("%s: %s", entry.Name, entry.Reason)
	}
	return nil
}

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
