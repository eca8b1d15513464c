package ops

import (
	"cmp"
	"context"
	"math"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// CreateService makes a service without instances.
func (n *Naming) CreateService(ctx context.Context, caller auth.Caller, key catalog.ServiceKey, ephemeral bool, values naming.ServiceValues) error {
	return n.changeService(ctx, caller, &key, func(ctx context.Context) error {
		if err := n.checkValues(values); err != nil {
			return err
		}
		return n.service.CreateService(ctx, key, ephemeral, values)
	})
}

// UpdateService replaces the protect threshold, metadata and selector of a service.
func (n *Naming) UpdateService(ctx context.Context, caller auth.Caller, key catalog.ServiceKey, values naming.ServiceValues) error {
	return n.changeService(ctx, caller, &key, func(ctx context.Context) error {
		if err := n.checkValues(values); err != nil {
			return err
		}
		return n.service.UpdateService(ctx, key, values)
	})
}

// UpdateCluster replaces the health check and metadata of one cluster.
func (n *Naming) UpdateCluster(ctx context.Context, caller auth.Caller, key catalog.ServiceKey, cluster string, settings catalog.ClusterSettings) error {
	return n.changeService(ctx, caller, &key, func(ctx context.Context) error {
		if err := cmp.Or(catalog.CheckCluster(cluster), settings.Check.Check(), catalog.CheckMetadata(settings.Metadata, n.limits.MetadataBytes)); err != nil {
			return err
		}
		return n.service.UpdateCluster(ctx, key, cluster, settings)
	})
}

// DeleteService removes a service that has no instances.
func (n *Naming) DeleteService(ctx context.Context, caller auth.Caller, key catalog.ServiceKey) error {
	return n.changeService(ctx, caller, &key, func(ctx context.Context) error { return n.service.DeleteService(ctx, key) })
}

func (n *Naming) changeService(ctx context.Context, caller auth.Caller, key *catalog.ServiceKey, change func(context.Context) error) error {
	by, err := n.admitWriter(ctx, caller, auth.Principal.Operate, key)
	if err != nil {
		return err
	}
	return change(onBehalf(ctx, by))
}

func (n *Naming) checkValues(values naming.ServiceValues) error {
	if math.IsNaN(values.ProtectThreshold) || math.IsInf(values.ProtectThreshold, 0) {
		return fault.Errorf(fault.Invalid, "the protect threshold must be a number")
	}
	if len(values.Selector) > n.limits.MetadataBytes {
		return fault.Errorf(fault.TooLarge, "the selector is longer than the metadata limit of %d bytes", n.limits.MetadataBytes)
	}
	return catalog.CheckMetadata(values.Metadata, n.limits.MetadataBytes)
}
