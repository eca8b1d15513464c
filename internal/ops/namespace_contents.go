package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// NamespaceInfo is a namespace, and how much of what it holds the caller may read.
type NamespaceInfo struct {
	config.Namespace
	Configs  int  `json:"configs"`
	Services int  `json:"services"`
	Implicit bool `json:"implicit,omitempty" doc:"It is in use, but was never created or has been deleted."`
}

// services returns those of a namespace, or for "" of all.
func (c *Configs) services(namespace string) []catalog.Summary {
	if c.naming == nil {
		return nil
	}
	return c.naming().service.Services(namespace)
}

// holdings counts what each namespace holds, by ID.
type holdings map[string]*NamespaceInfo

func (h holdings) of(id string) *NamespaceInfo {
	if h[id] == nil {
		h[id] = &NamespaceInfo{Namespace: config.Namespace{ID: id, Name: id}, Implicit: true}
	}
	return h[id]
}

func (c *Configs) createdNamespaces(who auth.Principal) ([]NamespaceInfo, error) {
	held := holdings{}
	for _, cfg := range c.store.All() {
		if cfg.Main != nil && who.Can(auth.Read, configResource(cfg.Key)) {
			held.of(cfg.Namespace).Configs++
		}
	}
	visible, err := c.visibleNamespaces(who, held)
	return slices.DeleteFunc(visible, func(ns NamespaceInfo) bool { return ns.Implicit }), err
}

func (c *Configs) allNamespaces(who auth.Principal) ([]NamespaceInfo, error) {
	held := holdings{}
	for _, cfg := range c.store.All() {
		if who.Can(auth.Read, configResource(cfg.Key)) {
			held.of(cfg.Namespace).Configs++
		}
	}
	for _, s := range c.services("") {
		if who.Can(auth.Read, serviceResource(s.Key)) {
			held.of(s.Key.Namespace).Services++
		}
	}
	return c.visibleNamespaces(who, held)
}

// visibleNamespaces returns the created ones in their order, and then the implicit ones.
func (c *Configs) visibleNamespaces(who auth.Principal, held holdings) ([]NamespaceInfo, error) {
	created, err := c.namespaces.List()
	visible := []NamespaceInfo{}
	for _, ns := range created {
		if held[ns.ID] != nil || who.Can(auth.Read, auth.Resource{Area: auth.Config, Namespace: ns.ID}) ||
			who.Can(auth.Read, auth.Resource{Area: auth.Naming, Namespace: ns.ID}) {
			counted := held.of(ns.ID)
			visible = append(visible, NamespaceInfo{Namespace: ns, Configs: counted.Configs, Services: counted.Services})
		}
		delete(held, ns.ID)
	}
	for _, id := range slices.Sorted(maps.Keys(held)) {
		visible = append(visible, *held[id])
	}
	return visible, err
}

// requireNamespace refuses a namespace that neither exists nor holds anything,
// which is most likely misspelt. Applications may use any.
func (c *Configs) requireNamespace(ctx context.Context, who auth.Principal, id string) error {
	inTouch := c.store.Sync(ctx)
	if _, err := c.namespaces.Get(id); !errors.Is(err, config.ErrNoNamespace) {
		return err
	}
	if slices.ContainsFunc(c.store.All(), func(cfg *config.Config) bool { return cfg.Namespace == id }) || id != "" && len(c.services(id)) > 0 {
		return nil
	}
	if !inTouch {
		return errStaleConfigs()
	}
	visible, err := c.allNamespaces(who)
	if err != nil {
		return err
	}
	return config.ErrNoNamespace.Withf("%s (an administrator adds one with `rollcall namespace create`)", UnknownNamespace(id, visible))
}

// UnknownNamespace says that an ID is none of the known ones, and which was
// probably meant. People also type a namespace's name for its ID.
func UnknownNamespace(id string, known []NamespaceInfo) string {
	text, typed := fmt.Sprintf("the namespace %.256q does not exist", id), strings.ToLower(fmt.Sprintf("%.256s", id))
	nearest, least := "", min(2, (len(typed)+1)/2)+1
	for _, ns := range known {
		distance := min(levenshtein.ComputeDistance(typed, strings.ToLower(ns.ID)), levenshtein.ComputeDistance(typed, strings.ToLower(ns.Name)))
		if distance < least {
			nearest, least = ns.ID, distance
		}
	}
	if nearest == "" {
		return text
	}
	return fmt.Sprintf("%s: did you mean %q?", text, nearest)
}

// emptyNamespace deletes the configs and services of a namespace, unless a service has an instance.
func (c *Configs) emptyNamespace(ctx context.Context, who auth.Principal, caller auth.Caller, id string) error {
	services := c.services(id)
	var running []string
	for _, s := range services {
		if s.Addresses > 0 {
			running = append(running, s.Key.Group+"/"+s.Key.Name)
		}
	}
	if len(running) > 0 {
		return ErrNamespaceInUse.Withf("nothing was deleted, since services of %s have instances: %s", id, someOf(running))
	}
	for _, s := range services {
		if err := c.naming().DeleteService(ctx, caller, s.Key); err != nil && !errors.Is(err, catalog.ErrServiceNotFound) {
			return err
		}
	}
	for _, round := range deletions(c.store.All(), id) {
		for batch := range slices.Chunk(round, c.Limits().BatchConfigs) {
			w := config.Write{Changes: batch, Supersede: true, By: config.Author{Message: "its namespace was deleted"}}
			if _, err := c.write(ctx, who, caller, w); err != nil {
				return err
			}
		}
	}
	return nil
}

// deletions returns the changes that delete every version served in a namespace,
// in rounds that each name a config once. A staged version ends with the main one.
func deletions(configs []*config.Config, namespace string) (rounds [][]config.Change) {
	configs = slices.DeleteFunc(configs, func(cfg *config.Config) bool { return cfg.Namespace != namespace })
	slices.SortFunc(configs, func(a, b *config.Config) int { return a.Compare(b.Key) })
	for _, cfg := range configs {
		grays := slices.DeleteFunc(cfg.GrayNames(), func(name string) bool { return name == config.Staged })
		for i, gray := range append([]string{""}, grays...) {
			if i == len(rounds) {
				rounds = append(rounds, nil)
			}
			rounds[i] = append(rounds[i], config.Change{Key: cfg.Key, Delete: true, Gray: gray})
		}
	}
	return rounds
}
