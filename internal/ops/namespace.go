package ops

import (
	"context"

	"github.com/google/uuid"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Namespaces are the operations on the list of namespaces.
type Namespaces struct {
	gate     auth.Gate
	timeline timeline.Recorder
	list     *config.Namespaces
	store    *config.Store
}

// NewNamespaces returns the operations on the namespaces that configs keeps.
func NewNamespaces(configs *Configs) *Namespaces {
	return &Namespaces{gate: configs.gate, timeline: configs.timeline, list: configs.namespaces, store: configs.store}
}

// NamespaceInfo is a namespace, and how many of its configs the caller may read.
type NamespaceInfo struct {
	config.Namespace
	Configs int `json:"configs"`
}

// List returns the namespaces in which the caller may read all services, all
// configs or any one config. The default namespace comes first.
func (n *Namespaces) List(ctx context.Context, caller auth.Caller) ([]NamespaceInfo, error) {
	who, err := n.gate.Identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	return n.visible(ctx, who)
}

func (n *Namespaces) visible(ctx context.Context, who auth.Principal) ([]NamespaceInfo, error) {
	n.store.Sync(ctx)
	counts := map[string]int{}
	for _, cfg := range n.store.All() {
		if cfg.Main != nil && who.Can(auth.Read, configResource(cfg.Key)) {
			counts[cfg.Namespace]++
		}
	}
	all, err := n.list.List()
	visible := []NamespaceInfo{}
	for _, ns := range all {
		if counts[ns.ID] > 0 || who.Can(auth.Read, auth.Resource{Area: auth.Config, Namespace: ns.ID}) ||
			who.Can(auth.Read, auth.Resource{Area: auth.Naming, Namespace: ns.ID}) {
			visible = append(visible, NamespaceInfo{Namespace: ns, Configs: counts[ns.ID]})
		}
	}
	return visible, err
}

// Get returns one of the namespaces that List shows, or config.ErrNoNamespace.
func (n *Namespaces) Get(ctx context.Context, caller auth.Caller, id string) (NamespaceInfo, error) {
	who, err := n.gate.Identify(ctx, caller)
	if err != nil {
		return NamespaceInfo{}, err
	}
	if err := auth.RequireList(who, id); err != nil {
		return NamespaceInfo{}, err
	}
	visible, err := n.visible(ctx, who)
	if err != nil {
		return NamespaceInfo{}, err
	}
	for _, ns := range visible {
		if ns.ID == id {
			return ns, nil
		}
	}
	return NamespaceInfo{}, config.ErrNoNamespace.Withf("the namespace %q does not exist", id)
}

// Create adds a namespace, under a new UUID if it has no ID, or fails with
// config.ErrNamespaceExists.
func (n *Namespaces) Create(ctx context.Context, caller auth.Caller, ns config.Namespace) (config.Namespace, error) {
	if ns.ID == "" {
		ns.ID = uuid.NewString()
	}
	_, err := n.change(ctx, caller, ns.ID, config.Created, func() (bool, error) { return true, n.list.Create(ctx, ns) })
	return ns, err
}

// Update replaces a namespace's name and description, or fails with
// config.ErrNoNamespace.
func (n *Namespaces) Update(ctx context.Context, caller auth.Caller, ns config.Namespace) error {
	_, err := n.change(ctx, caller, ns.ID, config.Updated, func() (bool, error) { return true, n.list.Update(ctx, ns) })
	return err
}

// Delete takes a namespace off the list, and reports whether it was on it. Its
// configs and services stay.
func (n *Namespaces) Delete(ctx context.Context, caller auth.Caller, id string) (bool, error) {
	return n.change(ctx, caller, id, config.Deleted, func() (bool, error) { return n.list.Delete(ctx, id) })
}

func (n *Namespaces) change(ctx context.Context, caller auth.Caller, id string, op config.Op, do func() (bool, error)) (bool, error) {
	who, err := n.gate.Identify(ctx, caller)
	if err != nil {
		return false, err
	}
	if err := who.RequireAdmin(); err != nil {
		return false, err
	}
	changed, err := do()
	if err != nil || !changed {
		return false, err
	}
	n.timeline.Record(timeline.Event{Kind: timeline.NamespaceChanged, Cause: string(op), Actor: who.Name(), Client: caller.IP, Namespace: id})
	return true, nil
}
