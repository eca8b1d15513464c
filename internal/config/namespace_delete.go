package config

import (
	"context"
	"errors"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// Contents says what becomes of the configs and services of a namespace that is deleted.
type Contents string

// The choices, besides "" for a namespace that must be empty.
const (
	KeepContents   Contents = "keep"   // They are served on, and it is listed as not created.
	DeleteContents Contents = "delete" // Configs keep their history. No service may have an instance.
)

// Delete deletes a namespace as an operator does. Its errors include ErrNoNamespace and ErrNamespaceInUse.
func (n *Namespaces) Delete(ctx context.Context, who auth.Principal, id string, contents Contents) error {
	ns, err := n.Get(ctx, who, id, false)
	switch {
	case err != nil:
	case id == DefaultNamespace: // Unlist refuses it, before anything is deleted.
	case contents == DeleteContents:
		err = n.empty(ctx, id)
	case contents != KeepContents && ns.Configs+ns.Services > 0:
		err = ErrNamespaceInUse.With("namespace.not-empty",
			id, ns.Configs, ns.Services)
	case ns.Implicit:
		err = ErrNamespaceInUse.With("namespace.never-created", id)
	}
	if err != nil {
		return err
	}
	return n.Unlist(ctx, id)
}

// empty deletes the configs and services of a namespace, unless a service has an instance.
func (n *Namespaces) empty(ctx context.Context, id string) error {
	services := n.services.Services(id)
	var running []string
	for _, s := range services {
		if s.Addresses > 0 {
			running = append(running, s.Key.Group+"/"+s.Key.Name)
		}
	}
	if len(running) > 0 {
		return ErrNamespaceInUse.With("namespace.has-instances", id, NameSome(running))
	}
	for _, s := range services {
		if err := n.services.DeleteService(ctx, s.Key); err != nil && !errors.Is(err, catalog.ErrServiceNotFound) {
			return err
		}
	}
	for _, round := range deletions(n.store.All(), id) {
		for batch := range slices.Chunk(round, n.store.limits.BatchConfigs) {
			w := Write{Changes: batch, Supersede: true, By: Author{Message: "its namespace was deleted"}}
			if _, err := n.store.Write(ctx, w); err != nil {
				return err
			}
		}
	}
	return nil
}

// deletions returns the changes that delete every version served in a namespace,
// in rounds that each name a config once. A staged version ends with the main one.
func deletions(configs []*Config, namespace string) (rounds [][]Change) {
	configs = slices.DeleteFunc(configs, func(c *Config) bool { return c.Namespace != namespace })
	for _, c := range configs {
		grays := slices.DeleteFunc(c.GrayNames(), func(name string) bool { return name == Staged })
		for i, gray := range append([]string{""}, grays...) {
			if i == len(rounds) {
				rounds = append(rounds, nil)
			}
			rounds[i] = append(rounds[i], Change{Key: c.Key, Delete: true, Gray: gray})
		}
	}
	return rounds
}
