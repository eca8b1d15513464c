// This file goes once sessions, migrations and namespaces call the Domain.

package ops

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Naming is being replaced by declared operations.
type Naming struct {
	service  *naming.Service
	gate     auth.Gate
	timeline timeline.Recorder
	limits   naming.Limits
}

type right func(auth.Principal, auth.Action, auth.Resource) error

// NewNaming returns the operations on service.
func NewNaming(service *naming.Service, gate auth.Gate, recorder timeline.Recorder, limits naming.Limits) *Naming {
	limits.MetadataBytes = cmp.Or(limits.MetadataBytes, 256<<10)
	limits.Batch = cmp.Or(limits.Batch, 20_000)
	limits.PerConnection = cmp.Or(limits.PerConnection, 100_000)
	return &Naming{service: service, gate: gate, timeline: recorder, limits: limits}
}

func serviceResource(key catalog.ServiceKey) auth.Resource {
	return auth.Resource{Area: auth.Naming, Namespace: key.Namespace, Group: key.Group, Name: key.Name}
}

// identify finds out who calls a node that has the data.
func (n *Naming) identify(ctx context.Context, caller auth.Caller) (auth.Principal, error) {
	if !n.service.Ready() {
		return nil, naming.ErrWarmingUp
	}
	return n.gate.Identify(ctx, caller)
}

// admit identifies the caller, cleans the key in place and checks the right to it.
func (n *Naming) admit(ctx context.Context, caller auth.Caller, need right, action auth.Action, key *catalog.ServiceKey) (auth.Principal, error) {
	who, err := n.identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	if *key, err = key.Clean(); err != nil {
		return nil, err
	}
	return who, need(who, action, serviceResource(*key))
}

func readableServices(who auth.Principal) naming.Allowed {
	return func(key catalog.ServiceKey) bool { return who.Can(auth.Read, serviceResource(key)) }
}

func (n *Naming) admitWriter(ctx context.Context, caller auth.Caller, need right, key *catalog.ServiceKey) (ephemeral.Publisher, error) {
	who, err := n.admit(ctx, caller, need, auth.Write, key)
	if err != nil {
		return ephemeral.Publisher{}, err
	}
	return publisher(caller, who), nil
}

// publisher is copied into every claim, so what a client says of itself is cut short.
func publisher(caller auth.Caller, who auth.Principal) ephemeral.Publisher {
	short := func(s string) string { return clip.Start(s, 128) }
	return ephemeral.Publisher{
		Session: short(cmp.Or(caller.ConnID, caller.IP)), IP: short(caller.IP),
		App: short(caller.App), Agent: short(caller.Agent), User: who.Name(),
	}
}

func (n *Naming) checkBatch(size int) error {
	if size > n.limits.Batch {
		return fault.Errorf(fault.TooLarge, "the request has %d instances; the batch limit is %d", size, n.limits.Batch)
	}
	return nil
}

// onBehalf names who is behind the changes that are made with the result.
func onBehalf(ctx context.Context, by ephemeral.Publisher) context.Context {
	return durable.By(ctx, by.User, by.Session)
}

// Services returns, in order, the services that the caller may read: those of a
// namespace, or of all for "", and of a group, or of all for "".
func (n *Naming) Services(ctx context.Context, caller auth.Caller, namespace, group string) ([]catalog.Summary, error) {
	who, err := n.identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	if err := auth.RequireList(who, namespace); err != nil {
		return nil, err
	}
	services := slices.DeleteFunc(n.service.Services(namespace), func(s catalog.Summary) bool {
		return group != "" && s.Key.Group != group || !who.Can(auth.Read, serviceResource(s.Key))
	})
	for i := range services {
		hidePasswords(&services[i].Settings)
	}
	return services, nil
}

// Details is Services with the instances of each, which it reads as they are asked for.
func (n *Naming) Details(ctx context.Context, caller auth.Caller, namespace, group string) (iter.Seq[naming.Detail], error) {
	services, err := n.Services(ctx, caller, namespace, group)
	return func(yield func(naming.Detail) bool) {
		for detail := range n.service.Details(services) {
			hidePasswords(&detail.Settings)
			if !yield(detail) {
				return
			}
		}
	}, err
}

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

// Register registers an instance that belongs to no connection: a persistent
// one, or an ephemeral one that must send beats.
func (n *Naming) Register(ctx context.Context, caller auth.Caller, key catalog.ServiceKey, instance catalog.Instance) error {
	by, err := n.admitWriter(ctx, caller, auth.Principal.Require, &key)
	if err != nil {
		return err
	}
	if instance, err = instance.Clean(n.limits.MetadataBytes); err != nil {
		return err
	}
	if instance.Ephemeral {
		return n.service.RegisterBeating(ctx, by, key, instance)
	}
	return n.service.RegisterPersistent(onBehalf(ctx, by), key, instance)
}

// Switches returns the registry's switches, which name nothing and are no secret.
func (n *Naming) Switches() naming.Switches { return n.service.Switches() }
