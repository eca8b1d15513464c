package console

import (
	"github.com/dustin/go-humanize"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

func (c *call) askPurge() (confirmation, error) {
	key := c.configKey()
	purged, err := c.purging(c.dryRun())
	title, button := c.t("purge.ask", key.DataID), c.t("purge.button")
	if number := c.number("version"); number != 0 {
		title, button = c.t("purge.ask-version", number, key.DataID), c.t("purge.button-version")
	}
	return confirmation{
		Title: title, Button: button, Back: c.link("/config/history", key), Plan: purged.Plan,
		Effects: []string{c.t("purge.effect", purged.Versions), c.t("purge.frees", humanize.IBytes(uint64(purged.Bytes)))},
	}, err
}

func (c *call) purge() error {
	purged, err := c.purging(c.asPlanned())
	notice := "done.deleted"
	if len(purged.Pending) > 0 {
		notice = "done.purge-pending"
	}
	return c.done(err, notice, c.link("/config/history", c.configKey()))
}

func (c *call) purging(review plan.Review) (config.Purged, error) {
	name := ops.NameConfig(c.configKey())
	return do(c, ops.PurgeConfigs, ops.ConfigPurge{Scope: name.Scope, DataID: name.DataID, Version: c.number("version"), Message: c.param("message"), Review: review})
}
