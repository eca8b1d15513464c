package cli

import (
	"context"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type configPurgeCmd struct {
	ops.ConfigPurge
	remote
}

func (*configPurgeCmd) Help() string {
	return "The versions that are served stay. The others can no longer be compared or restored, and each node gives their space back to its disk."
}

func (c *configPurgeCmd) Run(ctx context.Context, t *terminal) error {
	verb := "erased"
	if c.DryRun {
		verb = "would erase"
	}
	_, err := report(ctx, t, &c.remote, ops.PurgeConfigs, c.ConfigPurge, func(p config.Purged) {
		t.printf("%s %d versions of %d configs, %s", verb, p.Versions, p.Configs, humanize.IBytes(uint64(p.Bytes)))
	})
	return err
}
