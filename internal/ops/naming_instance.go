package ops

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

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

// Deregister undoes Register. It succeeds if there is nothing of that kind.
func (n *Naming) Deregister(ctx context.Context, caller auth.Caller, key catalog.ServiceKey, addr catalog.Addr, ephemeral bool) error {
	by, err := n.admitWriter(ctx, caller, auth.Principal.Require, &key)
	if err != nil {
		return err
	}
	if err := addr.Check(); err != nil {
		return err
	}
	at := naming.Pair{Service: key, Addr: addr}
	if ephemeral {
		return n.service.DeregisterBeating(ctx, by, at)
	}
	_, err = n.service.DeregisterPersistent(onBehalf(ctx, by), at)
	return err
}

// Beat renews the lease of the instance at addr. A beat that describes the
// instance in full registers it if it is unknown; full is nil for a light beat.
func (n *Naming) Beat(ctx context.Context, caller auth.Caller, key catalog.ServiceKey, addr catalog.Addr, full *catalog.Instance) (naming.Beat, error) {
	by, err := n.admitWriter(ctx, caller, auth.Principal.Require, &key)
	if err != nil {
		return naming.Beat{}, err
	}
	if addr.IP == "" && full == nil {
		return naming.Beat{}, nil // It names no instance, so none is known.
	}
	if err := addr.Check(); err != nil {
		return naming.Beat{}, err
	}
	if full != nil {
		instance := *full
		instance.Addr, instance.Ephemeral, instance.Healthy, instance.Enabled = addr, true, true, true
		if instance, err = instance.Clean(n.limits.MetadataBytes); err != nil {
			return naming.Beat{}, err
		}
		full = &instance
	}
	return n.service.Beat(ctx, by, naming.Pair{Service: key, Addr: addr}, full)
}

// Poll returns a service's list to a client without a connection. The request's
// Client and Allowed are filled in here.
func (n *Naming) Poll(ctx context.Context, caller auth.Caller, request naming.Poll) (naming.List, error) {
	who, err := n.admitReader(ctx, caller, &request.Service, request.Clusters)
	if err != nil {
		return naming.List{}, err
	}
	request.Client, request.Allowed = caller.Client, readableServices(who)
	return n.service.Poll(request)
}
