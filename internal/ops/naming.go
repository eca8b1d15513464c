package ops

import (
	"cmp"
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// maxClusterFilter bounds the text of a cluster filter, which subscriptions keep.
const maxClusterFilter = 4096

// NamingLimits bound what one client may bring. A zero field takes its default.
type NamingLimits struct {
	// MetadataBytes is for the keys and values of one instance or service.
	MetadataBytes int
	// Batch is the number of instances in one request.
	Batch int
	// PerConnection is the number of services that one connection may register
	// in, and of its subscriptions.
	PerConnection int
}

// Naming are the operations on services and instances.
type Naming struct {
	service  *naming.Service
	gate     auth.Gate
	timeline timeline.Recorder
	limits   NamingLimits
	// exported is set if xDS or DNS is on.
	exported *model.Model
}

// NewNaming returns the operations on service.
func NewNaming(service *naming.Service, gate auth.Gate, recorder timeline.Recorder, limits NamingLimits) *Naming {
	limits.MetadataBytes = cmp.Or(limits.MetadataBytes, 256<<10)
	limits.Batch = cmp.Or(limits.Batch, 20_000)
	limits.PerConnection = cmp.Or(limits.PerConnection, 100_000)
	return &Naming{service: service, gate: gate, timeline: recorder, limits: limits}
}

func serviceResource(key catalog.ServiceKey) auth.Resource {
	return auth.Resource{Area: auth.Naming, Namespace: key.Namespace, Group: key.Group, Name: key.Name}
}

// A right is auth.Principal.Require or auth.Principal.Operate.
type right func(auth.Principal, auth.Action, auth.Resource) error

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

func (n *Naming) admitReader(ctx context.Context, caller auth.Caller, key *catalog.ServiceKey, clusters string) (auth.Principal, error) {
	who, err := n.admit(ctx, caller, auth.Principal.Require, auth.Read, key)
	if err != nil {
		return nil, err
	}
	if len(clusters) > maxClusterFilter {
		return nil, fault.Errorf(fault.TooLarge, "the list of clusters is longer than %d bytes", maxClusterFilter)
	}
	return who, nil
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
