package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// ErrNamespaceInUse means that a namespace is not deleted because of what it holds.
var ErrNamespaceInUse = fault.Sentinel(fault.Conflict, "namespace-in-use", "the namespace holds configs or services")

// Namespaces are the operations on namespaces.
type Namespaces struct {
	gate    auth.Gate
	list    *config.Namespaces
	configs *Configs
}

// NewNamespaces returns the operations on the namespaces that configs keeps.
func NewNamespaces(configs *Configs) *Namespaces {
	return &Namespaces{gate: configs.gate, list: configs.namespaces, configs: configs}
}

// List is Nacos's list: the namespaces that were created, and in which the caller
// may read all services, all configs or any one config. The default namespace
// comes first. It counts main versions, and no services.
func (n *Namespaces) List(ctx context.Context, caller auth.Caller) ([]NamespaceInfo, error) {
	who, err := n.gate.Identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	n.configs.store.Sync(ctx)
	return n.configs.createdNamespaces(who)
}

// ListAll returns the namespaces that List shows, and every other in which the
// caller may read something.
func (n *Namespaces) ListAll(ctx context.Context, caller auth.Caller) ([]NamespaceInfo, error) {
	who, err := n.gate.Identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	n.configs.store.Sync(ctx)
	return n.configs.allNamespaces(who)
}

// Get returns one of the namespaces that List shows, or config.ErrNoNamespace.
func (n *Namespaces) Get(ctx context.Context, caller auth.Caller, id string) (NamespaceInfo, error) {
	return n.find(ctx, caller, id, n.configs.createdNamespaces)
}

// Describe is Get for the namespaces that ListAll shows.
func (n *Namespaces) Describe(ctx context.Context, caller auth.Caller, id string) (NamespaceInfo, error) {
	return n.find(ctx, caller, id, n.configs.allNamespaces)
}

func (n *Namespaces) find(ctx context.Context, caller auth.Caller, id string, list func(auth.Principal) ([]NamespaceInfo, error)) (NamespaceInfo, error) {
	who, err := n.gate.Identify(ctx, caller)
	if err != nil {
		return NamespaceInfo{}, err
	}
	if err := auth.RequireList(who, id); err != nil {
		return NamespaceInfo{}, err
	}
	n.configs.store.Sync(ctx)
	visible, err := list(who)
	if i := slices.IndexFunc(visible, func(ns NamespaceInfo) bool { return ns.ID == id }); i >= 0 {
		return visible[i], nil
	}
	return NamespaceInfo{}, cmp.Or(err, error(config.ErrNoNamespace.Withf("%s", UnknownNamespace(id, visible))))
}

// Require refuses, before an operator's write, a namespace that neither exists nor holds anything.
func (n *Namespaces) Require(ctx context.Context, caller auth.Caller, id string) error {
	who, err := loggedIn(ctx, n.gate, caller)
	if err != nil {
		return err
	}
	return n.configs.requireNamespace(ctx, who, id)
}

// Create adds a namespace, under a new UUID if it has no ID, or fails with
// config.ErrNamespaceExists.
func (n *Namespaces) Create(ctx context.Context, caller auth.Caller, ns config.Namespace) (config.Namespace, error) {
	if ns.ID == "" {
		ns.ID = uuid.NewString()
	}
	ctx, _, err := n.admit(ctx, caller)
	if err != nil {
		return ns, err
	}
	return ns, n.list.Create(ctx, ns)
}

// Update replaces a namespace's name and description, or fails with
// config.ErrNoNamespace.
func (n *Namespaces) Update(ctx context.Context, caller auth.Caller, ns config.Namespace) error {
	ctx, _, err := n.admit(ctx, caller)
	if err != nil {
		return err
	}
	return n.list.Update(ctx, ns)
}

// Save is Update, but creates a namespace that is in use without having been created.
func (n *Namespaces) Save(ctx context.Context, caller auth.Caller, ns config.Namespace) error {
	if err := n.Update(ctx, caller, ns); !errors.Is(err, config.ErrNoNamespace) {
		return err
	}
	if err := n.Require(ctx, caller, ns.ID); err != nil {
		return err
	}
	_, err := n.Create(ctx, caller, ns)
	return err
}

// Delete takes a namespace off the list as Nacos does, whatever it holds, and
// reports whether it was on it. Its configs and services stay.
func (n *Namespaces) Delete(ctx context.Context, caller auth.Caller, id string) (bool, error) {
	ctx, _, err := n.admit(ctx, caller)
	if err != nil {
		return false, err
	}
	return n.list.Delete(ctx, id)
}

// Contents says what becomes of the configs and services of a namespace that is removed.
type Contents string

// The choices, besides "" for a namespace that must be empty.
const (
	KeepContents   Contents = "keep"   // They are served on, and it is listed as not created.
	DeleteContents Contents = "delete" // Configs keep their history. No service may have an instance.
)

// Remove deletes a namespace as an operator does. Its errors include
// config.ErrNoNamespace and ErrNamespaceInUse.
func (n *Namespaces) Remove(ctx context.Context, caller auth.Caller, id string, contents Contents) error {
	ctx, who, err := n.admit(ctx, caller)
	if err != nil {
		return err
	}
	ns, err := n.Describe(ctx, caller, id)
	switch {
	case err != nil:
	case id == config.DefaultNamespace: // The list refuses it, before anything is deleted.
	case contents == DeleteContents:
		err = n.configs.emptyNamespace(ctx, who, caller, id)
	case contents != KeepContents && ns.Configs+ns.Services > 0:
		err = ErrNamespaceInUse.Withf("the namespace %s is not empty (configs: %d, services: %d): say what becomes of them, with --contents keep or --contents delete",
			id, ns.Configs, ns.Services)
	case ns.Implicit:
		err = ErrNamespaceInUse.Withf("the namespace %s was never created, and is listed for as long as it holds something", id)
	}
	if err == nil {
		_, err = n.list.Delete(ctx, id)
	}
	return err
}

// admit lets an administrator in, and returns the context in which changes are theirs.
func (n *Namespaces) admit(ctx context.Context, caller auth.Caller) (context.Context, auth.Principal, error) {
	who, err := administrator(ctx, n.gate, caller)
	if err != nil {
		return ctx, nil, err
	}
	return durable.By(ctx, who.Name(), caller.IP), who, nil
}
