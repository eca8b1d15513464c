package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// The namespace that always exists, and the group that commands assume.
const (
	DefaultNamespace = "public"
	DefaultGroup     = "DEFAULT_GROUP"
)

// The errors about namespaces.
var (
	ErrNoNamespace        = fault.Define(fault.NotFound, "namespace-not-found")
	ErrNamespaceInUse     = fault.Define(fault.Conflict, "namespace-in-use")
	ErrNamespaceExists    = fault.Define(fault.Exists, "namespace-exists")
	ErrNamespaceChanged   = fault.Define(fault.Conflict, "namespace-changed")
	ErrNamespaceNameTaken = fault.Define(fault.Exists, "namespace-name-taken")
)

const namespaces durable.Bucket[Namespace] = "config.namespace"

// Namespace is a name for people. Configs and services may use an ID that was
// never created, and stay when it is deleted.
type Namespace struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

// version is a digest, so that the stored bytes are those of every release.
func (n Namespace) version() string {
	return SHA256(fmt.Appendf(nil, "%q %q", n.Name, n.Description))[:16]
}

func (n Namespace) validate() error {
	switch {
	case n.ID == DefaultNamespace:
		return fault.New(fault.Invalid, "namespace.unchangeable", DefaultNamespace)
	case strings.TrimSpace(n.Name) == "" || strings.ContainsAny(n.Name, "@#$%^&*"):
		return &fault.FieldError{Field: "namespace name", Err: fault.New(fault.Invalid, "namespace.bad-name")}
	}
	return cmp.Or(ValidateName("namespace", n.ID), checkLength("name", n.Name, maxName), checkLength("description", n.Description, maxText))
}

// Services is the registry, whose services share the namespaces.
type Services interface {
	// Services lists those of a namespace, or for "" of all.
	Services(namespace string) []catalog.Summary
	DeleteService(ctx context.Context, key catalog.ServiceKey) error
}

// Namespaces is the list of namespaces.
type Namespaces struct {
	store    *Store
	services Services
	change   func(context.Context, namespaceCommand) (bool, error)
}

// NewNamespaces registers its command on the store's log, which has not started yet.
func NewNamespaces(store *Store, services Services) *Namespaces {
	change := durable.Revised(store.log, "config.namespace", "config.namespace-guarded", applyNamespace, func(c namespaceCommand) (namespaceCommand, bool) {
		return namespaceCommand{Op: c.Op, Namespace: c.Namespace}, c.NamespaceGuard != NamespaceGuard{}
	})
	return &Namespaces{store: store, services: services, change: change}
}

type namespaceCommand struct {
	Op        Op        `json:"op"`
	Namespace Namespace `json:"namespace"`
	NamespaceGuard
}

// A NamespaceGuard has the conditions of an operator's change. Nacos's API and a migration have none.
type NamespaceGuard struct {
	// OwnName refuses a new name that another namespace has, in any letter case.
	OwnName bool `json:"ownName,omitempty"`
	// IfVersion, unless empty, is the NamespaceInfo.Version that the change began with.
	IfVersion string `json:"ifVersion,omitempty"`
}

func (g NamespaceGuard) check(r durable.Reader, ns Namespace) error {
	if g == (NamespaceGuard{}) {
		return nil
	}
	old, existed, err := namespaces.Get(r, ns.ID)
	switch {
	case err != nil:
		return err
	case g.IfVersion != "" && g.IfVersion != old.version():
		return ErrNamespaceChanged.With("namespace.changed", ns.ID)
	case !g.OwnName || existed && old.Name == ns.Name:
		return nil
	}
	all, err := namespaces.List(r, "")
	for _, other := range append(all, Namespace{ID: DefaultNamespace, Name: DefaultNamespace}) {
		if other.ID != ns.ID && strings.EqualFold(strings.TrimSpace(other.Name), strings.TrimSpace(ns.Name)) {
			return ErrNamespaceNameTaken.With("namespace.name-taken", other.ID, other.Name)
		}
	}
	return err
}

func applyNamespace(tx durable.Tx, c namespaceCommand) (existed bool, err error) {
	id := c.Namespace.ID
	if c.Op == Deleted {
		if err := requireUnprotected(tx, id); err != nil {
			return false, err
		}
	}
	_, existed, err = namespaces.Get(tx, id)
	switch {
	case err != nil:
		return false, err
	case c.Op == Created && existed:
		return false, ErrNamespaceExists.With("namespace.exists", id)
	case c.Op == Updated && !existed:
		return false, ErrNoNamespace.With("namespace.unknown", id)
	case c.Op == Deleted && !existed:
		return false, nil
	}
	if err := c.check(tx, c.Namespace); err != nil {
		return false, err
	}
	tx.Record(timeline.Event{Kind: timeline.NamespaceChanged, Cause: string(c.Op), Namespace: id})
	if c.Op == Deleted {
		namespaces.Delete(tx, id)
		return existed, nil
	}
	return existed, namespaces.Put(tx, id, c.Namespace)
}

// Create adds a namespace, under a new UUID if it has no ID.
func (n *Namespaces) Create(ctx context.Context, ns Namespace, guard NamespaceGuard) (Namespace, error) {
	switch ns.ID {
	case DefaultNamespace:
		return ns, ErrNamespaceExists
	case "":
		ns.ID = uuid.NewString()
	}
	return ns, n.put(ctx, Created, ns, guard)
}

// Update replaces a namespace's name and description, or fails with ErrNoNamespace.
func (n *Namespaces) Update(ctx context.Context, ns Namespace) error {
	return n.put(ctx, Updated, ns, NamespaceGuard{})
}

// Save is Update, but creates a namespace that is in use without having been created.
func (n *Namespaces) Save(ctx context.Context, who auth.Principal, ns Namespace, guard NamespaceGuard) error {
	if err := n.put(ctx, Updated, ns, guard); !errors.Is(err, ErrNoNamespace) {
		return err
	}
	if err := n.Require(ctx, who, ns.ID); err != nil {
		return err
	}
	return n.put(ctx, Created, ns, guard)
}

func (n *Namespaces) put(ctx context.Context, op Op, ns Namespace, guard NamespaceGuard) error {
	if err := ns.validate(); err != nil {
		return err
	}
	if guard != (NamespaceGuard{}) { // While a member lacks the guarded kind, this is the only check.
		n.store.Sync(ctx)
		err := n.store.log.View(func(r durable.Reader) error {
			if op == Created && r.Get(string(namespaces), ns.ID) != nil {
				return ErrNamespaceExists.With("namespace.exists", ns.ID)
			}
			return guard.check(r, ns)
		})
		if err != nil {
			return err
		}
	}
	_, err := n.change(ctx, namespaceCommand{op, ns, guard})
	return err
}

// Unlist takes a namespace off the list as Nacos does. Its configs and services stay.
func (n *Namespaces) Unlist(ctx context.Context, id string) error {
	if id == DefaultNamespace {
		return fault.New(fault.Invalid, "namespace.undeletable", id)
	}
	if err := ValidateName("namespace", id); err != nil {
		return err
	}
	_, err := n.change(ctx, namespaceCommand{Op: Deleted, Namespace: Namespace{ID: id}})
	return err
}

// created returns the default namespace, then the others by ID.
func (n *Namespaces) created() ([]Namespace, error) {
	all, err := list(n.store, namespaces, "")
	return slices.Insert(all, 0, Namespace{ID: DefaultNamespace, Name: DefaultNamespace}), err
}
