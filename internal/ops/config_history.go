package ops

import (
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
)

// ListConfigVersions lists the versions that are kept, newest first, also of a deleted config.
var ListConfigVersions = onConfig(Spec{Access: Read}, func(c call, key config.Key) ([]config.Version, error) {
	c.Configs.Sync(c)
	return c.Configs.History(key)
})

// ConfigHistory is ListConfigVersions, but fails if there are none.
var ConfigHistory = declare(Spec{
	Access: Read, Route: "GET /config/history", ID: "config-history", Summary: "List a config's versions, newest first",
}, func(c call, in ConfigName) ([]config.Version, error) {
	history, err := ListConfigVersions.run(c, in.ConfigKey())
	if err == nil && len(history) == 0 {
		return nil, config.ErrNotFound.With("config.no-history", in.ConfigKey())
	}
	return history, err
})

// ConfigVersion names a version by its ID or by its Number.
type ConfigVersion struct {
	config.Key
	ID     uint64
	Number int
}

// GetConfigVersion returns one version from the history, and the one that it replaced.
var GetConfigVersion = onConfig(Spec{Access: Read}, func(c call, in ConfigVersion) (config.Revision, error) {
	c.Configs.Sync(c)
	return c.Configs.Revision(in.Key, in.ID, in.Number)
})

// ConfigSpan names two versions of a config.
type ConfigSpan struct {
	ConfigName
	editor.Span
}

// DiffConfig compares two versions.
var DiffConfig = onConfig(Spec{
	Access: Read, Route: "GET /config/diff", ID: "diff-config", Summary: "Compare two versions",
}, func(c call, in ConfigSpan) (editor.Diff, error) {
	return c.Editor.Diff(c, in.ConfigKey(), in.Span)
})

// ConfigPurge names one config, or all deleted ones of a namespace.
type ConfigPurge struct {
	Scope
	DataID  string `query:"dataId" arg:"" optional:"" name:"dataId" doc:"Name of the config."`
	Deleted bool   `query:"deleted" doc:"In place of a name: all deleted configs of the namespace, in every group."`
	DryRun  bool   `query:"dryRun" doc:"Only count what would be erased."`
}

// ChangesNothing implements Preview.
func (p ConfigPurge) ChangesNothing() bool { return p.DryRun }

// PurgeConfigs takes an administrator, since the history says who changed what.
var PurgeConfigs = declare(Spec{
	Access: Admin, Route: "DELETE /config/history", ID: "purge-config", Summary: "Erase history for good, and free its space",
	Description: "The versions that are served stay. It works on a disk that is too full for other writes.",
}, func(c call, in ConfigPurge) (config.Purged, error) {
	return c.Configs.Purge(c, ConfigName{in.Scope, in.DataID}.ConfigKey(), in.Deleted, in.DryRun)
})
