package config

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// The namespace that always exists, and the group that commands assume.
const (
	DefaultNamespace = "public"
	DefaultGroup     = "DEFAULT_GROUP"
)

// The errors about namespaces.
var (
	ErrNoNamespace     = fault.Sentinel(fault.NotFound, "namespace-not-found", "the namespace does not exist")
	ErrNamespaceExists = fault.Sentinel(fault.Exists, "namespace-exists", "the namespace exists already")
)

const namespaces durable.Bucket[Namespace] = "config.namespace"

// Namespace is a name for people. Configs and services may use an ID that was
// never created, and stay when it is deleted.
type Namespace struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

func (n Namespace) validate() error {
	switch {
	case n.ID == DefaultNamespace:
		return fault.Errorf(fault.Invalid, "the namespace %s cannot be changed", DefaultNamespace)
	case strings.TrimSpace(n.Name) == "" || strings.ContainsAny(n.Name, "@#$%^&*"):
		return &fault.FieldError{Field: "namespace name", Err: fault.Errorf(fault.Invalid, "a namespace needs a name without any of @#$%%^&*")}
	}
	return cmp.Or(ValidateName("namespace", n.ID), checkLength("name", n.Name, maxName), checkLength("description", n.Description, maxText))
}

// Namespaces is the list of namespaces.
type Namespaces struct {
	log    durable.Log
	change func(context.Context, namespaceCommand) (bool, error)
}

type namespaceCommand struct {
	Op        Op        `json:"op"`
	Namespace Namespace `json:"namespace"`
}

// NewNamespaces registers the commands on a log that has not started yet.
func NewNamespaces(log durable.Log) *Namespaces {
	return &Namespaces{log: log, change: durable.Command(log, "config.namespace", applyNamespace)}
}

func applyNamespace(tx durable.Tx, c namespaceCommand) (existed bool, err error) {
	id := c.Namespace.ID
	_, existed, err = namespaces.Get(tx, id)
	switch {
	case err != nil:
		return false, err
	case c.Op == Created && existed:
		return false, ErrNamespaceExists.Withf("the namespace %s exists already", id)
	case c.Op == Updated && !existed:
		return false, noNamespace(id)
	case c.Op == Deleted && !existed:
		return false, nil
	}
	tx.Record(timeline.Event{Kind: timeline.NamespaceChanged, Cause: string(c.Op), Namespace: id})
	if c.Op == Deleted {
		namespaces.Delete(tx, id)
		return existed, nil
	}
	return existed, namespaces.Put(tx, id, c.Namespace)
}

func noNamespace(id string) error {
	return ErrNoNamespace.Withf("the namespace %q does not exist", id)
}

// Create adds a namespace.
func (n *Namespaces) Create(ctx context.Context, ns Namespace) error {
	if ns.ID == DefaultNamespace {
		return ErrNamespaceExists
	}
	return n.put(ctx, Created, ns)
}

// Update replaces a namespace's name and description.
func (n *Namespaces) Update(ctx context.Context, ns Namespace) error { return n.put(ctx, Updated, ns) }

func (n *Namespaces) put(ctx context.Context, op Op, ns Namespace) error {
	if err := ns.validate(); err != nil {
		return err
	}
	_, err := n.change(ctx, namespaceCommand{Op: op, Namespace: ns})
	return err
}

// Delete takes a namespace off the list, and reports whether it was on it.
func (n *Namespaces) Delete(ctx context.Context, id string) (bool, error) {
	if id == DefaultNamespace {
		return false, fault.Errorf(fault.Invalid, "the namespace %s cannot be deleted", id)
	}
	if err := ValidateName("namespace", id); err != nil {
		return false, err
	}
	return n.change(ctx, namespaceCommand{Op: Deleted, Namespace: Namespace{ID: id}})
}

// List returns the default namespace, then the others by ID.
func (n *Namespaces) List() (all []Namespace, err error) {
	err = n.log.View(func(r durable.Reader) error {
		all, err = namespaces.List(r, "")
		return err
	})
	return slices.Insert(all, 0, Namespace{ID: DefaultNamespace, Name: DefaultNamespace}), err
}

// Get returns one namespace, or ErrNoNamespace.
func (n *Namespaces) Get(id string) (Namespace, error) {
	all, err := n.List()
	if i := slices.IndexFunc(all, func(ns Namespace) bool { return ns.ID == id }); i >= 0 {
		return all[i], err
	}
	return Namespace{}, cmp.Or(err, noNamespace(id))
}
