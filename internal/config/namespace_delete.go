package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// Contents says what becomes of the configs and services of a namespace that is deleted.
type Contents string

// The choices, besides "" for a namespace that must be empty.
const (
	KeepContents   Contents = "keep"   // They are served on, with the rights to them, and it is listed as not created.
	DeleteContents Contents = "delete" // Configs keep their history. No service may have an instance.
)

// NamespaceRemoval asks to delete a namespace as an operator does.
type NamespaceRemoval struct {
	plan.Review
	ID       string
	Contents Contents
	// Users has the rights that go with the namespace.
	Users *auth.Service
	// Readers returns the listeners of each config by client, and why there may be more.
	Readers func(context.Context, []Key) (map[Key]map[string]Reader, message.Message)
}

// A demolition gathers the items of a plan together with the steps that carry them out.
// Each step touches only what its items name.
type demolition struct {
	*Namespaces
	// action is what becomes of the contents.
	action   plan.Action
	items    []plan.Item
	warnings []message.Message
	clients  map[string]Reader
	steps    []func(context.Context) error
}

// Delete deletes a namespace, and the rights that name it unless its contents stay.
// Its errors include ErrNoNamespace and ErrNamespaceInUse.
func (n *Namespaces) Delete(ctx context.Context, who auth.Principal, r NamespaceRemoval) (*plan.Plan, error) {
	ns, err := n.Get(ctx, who, r.ID, false)
	if err == nil {
		err = r.check(ns)
	}
	if err != nil {
		return nil, err
	}
	d := demolition{Namespaces: n, action: plan.Delete, clients: map[string]Reader{}}
	if r.Contents == KeepContents {
		d.action = plan.Unchanged
	}
	d.addConfigs(ctx, r)
	refusal := d.addServices(r.ID)
	rights, revoke := r.Users.PlanRevocation(r.ID, d.action)
	d.items = append(append(d.items, rights...), plan.Item{Action: plan.Delete, Kind: plan.Namespace, Name: r.ID, Basis: ns.Version})
	if r.Contents != DeleteContents && len(d.steps) > 0 { // It was empty a moment ago.
		return nil, plan.ErrStale
	}
	d.steps = append(d.steps, revoke, func(ctx context.Context) error { return n.Unlist(ctx, r.ID) })
	p := plan.New(d.items, d.warnings...)
	p.Listeners = len(d.clients)
	return p, r.Apply(p, func() error {
		if refusal != nil {
			return refusal
		}
		return d.carryOut(ctx, r.ID)
	})
}

func (r NamespaceRemoval) check(ns NamespaceInfo) error {
	switch {
	case r.ID == DefaultNamespace:
		return fault.New(fault.Invalid, "namespace.undeletable", r.ID)
	case ns.Protection != nil:
		return ErrProtected.With("approval.undeletable", r.ID)
	case r.Contents == DeleteContents:
		return nil
	case r.Contents != KeepContents && ns.Configs+ns.Services > 0 && r.Plan != "":
		return plan.ErrStale
	case r.Contents != KeepContents && ns.Configs+ns.Services > 0:
		return ErrNamespaceInUse.With("namespace.not-empty", r.ID, ns.Configs, ns.Services)
	case ns.Implicit:
		return ErrNamespaceInUse.With("namespace.never-created", r.ID)
	}
	return nil
}

// carryOut stops at the first step that is refused. The namespace goes last, so the rest can be planned again.
func (d *demolition) carryOut(ctx context.Context, id string) error {
	for i, step := range d.steps {
		switch err := step(ctx); {
		case err == nil:
		case i > 0:
			return fault.From(err).With("namespace.partly-deleted", id, fault.From(err))
		case errors.Is(err, ErrChanged) || errors.Is(err, ErrRolloutActive):
			return plan.ErrStale
		default:
			return err
		}
	}
	return nil
}

// addServices returns why they cannot be deleted, if any has an instance.
func (d *demolition) addServices(namespace string) error {
	var running []string
	for _, s := range d.services.Services(namespace) {
		item := plan.Item{Action: d.action, Kind: plan.Service, Namespace: namespace, Group: s.Key.Group, Name: s.Key.Name}
		if d.action == plan.Delete {
			item.Basis = fmt.Sprintf("%v %q", s.Settings.ProtectThreshold, s.Settings.Metadata)
			if s.Addresses > 0 {
				item.Action, running = plan.Conflict, append(running, s.Key.Group+"/"+s.Key.Name)
			}
			d.steps = append(d.steps, func(ctx context.Context) error {
				if err := d.services.DeleteService(ctx, s.Key); !errors.Is(err, catalog.ErrServiceNotFound) {
					return err
				}
				return nil
			})
		}
		d.items = append(d.items, item)
	}
	if len(running) == 0 {
		return nil
	}
	refusal := ErrNamespaceInUse.With("namespace.has-instances", namespace, NameSome(running))
	d.warnings = append(d.warnings, refusal.Worded())
	return refusal
}

// addConfigs deletes every version that is served, in rounds that each name a config
// once. A staged version ends with the main one, and only a rollout that is in the plan may end.
func (d *demolition) addConfigs(ctx context.Context, r NamespaceRemoval) {
	configs := slices.DeleteFunc(d.store.All(), func(c *Config) bool { return c.Namespace != r.ID })
	readers := d.readers(ctx, r, configs)
	const unstaged, staged, firstGray = 0, 1, 2
	rounds := make([][]Change, firstGray+MaxGrays)
	for _, c := range configs {
		item := plan.Item{Action: d.action, Kind: plan.Config, Namespace: c.Namespace, Group: c.Group, Name: c.DataID, Basis: c.State(), Listeners: len(readers[c.Key])}
		main, round := cmp.Or(c.Main, &Version{}).Number, unstaged
		if c.Main != nil {
			item.Version = main
			d.items, item.Listeners = append(d.items, item), 0
		}
		for i, gray := range c.Grays {
			item.Gray, item.Version = gray.Version.Gray, gray.Version.Number
			d.items, item.Listeners = append(d.items, item), 0
			if item.Gray == Staged {
				round = staged
			} else {
				rounds[firstGray+i] = append(rounds[firstGray+i], Change{Key: c.Key, Delete: true, Gray: item.Gray, IfNumber: new(item.Version)})
			}
		}
		rounds[round] = append(rounds[round], Change{Key: c.Key, Delete: true, IfNumber: &main})
	}
	if d.action != plan.Delete {
		return
	}
	for round, changes := range rounds {
		for batch := range slices.Chunk(changes, d.store.limits.BatchConfigs) {
			d.steps = append(d.steps, func(ctx context.Context) error {
				_, err := d.store.Write(ctx, Write{Changes: batch, Supersede: round == staged, By: Author{Message: "its namespace was deleted"}})
				return err
			})
		}
	}
}

func (d *demolition) readers(ctx context.Context, r NamespaceRemoval, configs []*Config) map[Key]map[string]Reader {
	if d.action != plan.Delete || len(configs) == 0 {
		return nil
	}
	keys := make([]Key, len(configs))
	for i, c := range configs {
		keys[i] = c.Key
	}
	readers, doubt := r.Readers(ctx, keys)
	if !doubt.IsZero() {
		d.warnings = append(d.warnings, message.New("namespace.uncounted", doubt))
	}
	for _, clients := range readers {
		maps.Copy(d.clients, clients)
	}
	return readers
}
