package ops

import (
	"context"

	"github.com/rollcall-registry/rollcall/discovery"
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
)

// Mesh are the operations on the registry as a service mesh sees it.
type Mesh struct {
	naming *Naming
	model  *model.Model
}

// NewMesh returns the operations on the export of registry. If xDS or DNS serve
// it, reports on a service say how it is exported.
func NewMesh(registry *Naming, opts model.Options, served bool) *Mesh {
	m := &Mesh{naming: registry, model: model.New(registry.service, opts)}
	if served {
		registry.exported = m.model
	}
	return m
}

// Discovery returns the model of the services that the caller may read.
func (m *Mesh) Discovery(ctx context.Context, caller auth.Caller) (discovery.ServiceDiscovery, error) {
	who, err := m.naming.identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	if !m.naming.service.Listable() {
		return nil, naming.ErrRefilling
	}
	return m.model.Discovery(func(key catalog.ServiceKey) bool { return who.Can(auth.Read, serviceResource(key)) }), nil
}

// Exposed returns the namespaces that the operator shows without credentials.
// The caller must not read it before the node has its data.
func (m *Mesh) Exposed() model.Exposed { return m.model.Exposed() }

// Resolved notes that a host was looked up in DNS, so that a drain waits for the answer to expire.
func (m *Mesh) Resolved(host *model.Host) { m.naming.service.Resolved(host.Key()) }

// Track counts an xDS client as a subscriber of the service behind a host.
func (m *Mesh) Track(host *model.Host, client auth.Client) *naming.Tracker {
	return m.naming.service.Track(host.Key(), client)
}
