package cli

import (
	"context"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-registry/rollcall/internal/config"
)

type configPurgeCmd struct {
	DataID  string `arg:"" optional:"" name:"dataId" help:"Name of the config."`
	Deleted bool   `help:"In place of a name: all deleted configs of the namespace, in every group."`
	DryRun  bool   `help:"Only count what would be erased."`
	scope
	remote
}

func (*configPurgeCmd) Help() string {
	return "The versions that are served stay. The others can no longer be compared or restored, and each node gives their space back to its disk."
}

func (c *configPurgeCmd) Run(ctx context.Context, t *terminal) error {
	req := request{
		route: "DELETE /config/history",
		query: c.query("dataId", c.DataID, "deleted", strconv.FormatBool(c.Deleted), "dryRun", strconv.FormatBool(c.DryRun)),
	}
	verb := "erased"
	if c.DryRun {
		verb = "would erase"
	}
	_, err := show(ctx, t, &c.remote, req, func(p config.Purged) {
		t.printf("%s %d versions of %d configs, %s", verb, p.Versions, p.Configs, humanize.IBytes(uint64(p.Bytes)))
	})
	return err
}
