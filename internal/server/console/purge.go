package console

import (
	"github.com/dustin/go-humanize"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (c *call) askPurge() (confirmation, error) {
	key := c.configKey()
	purged, err := c.purgeConfig(true)
	return confirmation{
		Title: c.t("purge.ask", key.DataID), Button: c.t("purge.button"), Back: c.link("/config/history", key),
		Effects: []string{c.t("purge.effect", purged.Versions), c.t("purge.frees", humanize.IBytes(uint64(purged.Bytes)))},
	}, err
}

func (c *call) purge() error {
	_, err := c.purgeConfig(false)
	return c.done(err, "done.deleted", c.link("/config/history", c.configKey()))
}

func (c *call) purgeConfig(dryRun bool) (config.Purged, error) {
	name := ops.NameConfig(c.configKey())
	return do(c, ops.PurgeConfigs, ops.ConfigPurge{Scope: name.Scope, DataID: name.DataID, DryRun: dryRun})
}
