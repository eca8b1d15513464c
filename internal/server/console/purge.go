package console

import (
	"github.com/dustin/go-humanize"

	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (c *call) askPurge() (confirmation, error) {
	key := c.configKey()
	purged, err := c.ops.Configs.Purge(c.ctx, c.caller, ops.PurgeConfigs{Key: key, DryRun: true})
	return confirmation{
		Title: c.t("purge.ask", key.DataID), Button: c.t("purge.button"), Back: c.link("/config/history", key),
		Effects: []string{c.t("purge.effect", purged.Versions), c.t("purge.frees", humanize.IBytes(uint64(purged.Bytes)))},
	}, err
}

func (c *call) purge() error {
	_, err := c.ops.Configs.Purge(c.ctx, c.caller, ops.PurgeConfigs{Key: c.configKey()})
	return c.done(err, "done.deleted", c.link("/config/history", c.configKey()))
}
