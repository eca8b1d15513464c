package ops

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// PurgeConfigs names one config, or with Deleted all deleted configs of the key's namespace.
type PurgeConfigs struct {
	Key     config.Key
	Deleted bool
	DryRun  bool
}

// Purge erases history for good. It takes an administrator, since the history says who changed what.
func (c *Configs) Purge(ctx context.Context, caller auth.Caller, req PurgeConfigs) (config.Purged, error) {
	who, err := administrator(ctx, c.gate, caller)
	if err != nil {
		return config.Purged{}, err
	}
	if req.Deleted == (req.Key.DataID != "") {
		return config.Purged{}, fault.Errorf(fault.Invalid, "name one config, or ask for all deleted ones")
	}
	purge, named := config.Purge{Key: req.Key}, req.Key
	if req.Deleted {
		purge.Key, named.DataID = config.Key{Namespace: req.Key.Namespace}, "any"
	}
	if err := named.Validate(); err != nil {
		return config.Purged{}, err
	}
	if req.DryRun {
		c.store.Sync(ctx)
		return c.store.RehearsePurge(purge)
	}
	return c.store.Purge(durable.By(ctx, who.Name(), caller.IP), purge)
}
