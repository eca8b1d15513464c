package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

// NamespaceInfo is a namespace, and how much of what it holds the caller may read.
type NamespaceInfo struct {
	Namespace
	Version    string      `json:"version" doc:"Changes with the name and the description."`
	Configs    int         `json:"configs"`
	Services   int         `json:"services"`
	Implicit   bool        `json:"implicit,omitempty" doc:"It is in use, but was never created or has been deleted."`
	Protection *Protection `json:"protection,omitempty" doc:"Set if changes of its configs need approval."`
}

// holdings counts what each namespace holds, by ID.
type holdings map[string]*NamespaceInfo

func (h holdings) of(id string) *NamespaceInfo {
	if h[id] == nil {
		h[id] = &NamespaceInfo{Namespace: Namespace{ID: id, Name: id}, Version: Namespace{}.version(), Implicit: true}
	}
	return h[id]
}

// List returns the namespaces in which someone has a right, also to what does
// not exist yet: the default one, the others that were created, and then the implicit ones.
// With likeNacos it has only created ones, and counts only main versions and no services.
func (n *Namespaces) List(ctx context.Context, who auth.Principal, likeNacos bool) ([]NamespaceInfo, error) {
	n.store.Sync(ctx)
	held := holdings{}
	for _, c := range n.store.All() {
		if (c.Main != nil || !likeNacos) && who.Can(auth.Read, c.Resource()) {
			held.of(c.Namespace).Configs++
		}
	}
	if likeNacos {
		return n.visible(who, held)
	}
	for _, s := range n.services.Services("") {
		if who.Can(auth.Read, auth.Resource{Area: auth.Naming, Namespace: s.Key.Namespace, Group: s.Key.Group, Name: s.Key.Name}) {
			held.of(s.Key.Namespace).Services++
		}
	}
	protected, unread := n.store.Protections()
	for id := range protected {
		if auth.RightsOf(who).Concern(id) {
			held.of(id)
		}
	}
	visible, err := n.visible(who, held)
	for _, id := range slices.Sorted(maps.Keys(held)) {
		visible = append(visible, *held[id])
	}
	for i, ns := range visible {
		if p, is := protected[ns.ID]; is {
			visible[i].Protection = &p
		}
	}
	return visible, cmp.Or(err, unread)
}

// visible returns the created namespaces that someone may see, and leaves only the implicit ones in held.
func (n *Namespaces) visible(who auth.Principal, held holdings) ([]NamespaceInfo, error) {
	created, err := n.created()
	visible := []NamespaceInfo{}
	for _, ns := range created {
		if held[ns.ID] != nil || auth.RightsOf(who).Concern(ns.ID) || who.Can(auth.Read, auth.Resource{Area: auth.Config, Namespace: ns.ID}) {
			counted := held.of(ns.ID)
			visible = append(visible, NamespaceInfo{Namespace: ns, Version: ns.version(), Configs: counted.Configs, Services: counted.Services})
		}
		delete(held, ns.ID)
	}
	return visible, err
}

// Get returns one of the namespaces that List shows, or ErrNoNamespace.
func (n *Namespaces) Get(ctx context.Context, who auth.Principal, id string, likeNacos bool) (NamespaceInfo, error) {
	visible, err := n.List(ctx, who, likeNacos)
	if err != nil {
		return NamespaceInfo{}, err
	}
	return FindNamespace(id, visible)
}

// FindNamespace returns the namespace with an ID, or an ErrNoNamespace that says
// which was probably meant. People also type a namespace's name for its ID.
func FindNamespace(id string, known []NamespaceInfo) (NamespaceInfo, error) {
	if i := slices.IndexFunc(known, func(ns NamespaceInfo) bool { return ns.ID == id }); i >= 0 {
		return known[i], nil
	}
	typed := strings.ToLower(fmt.Sprintf("%.256s", id))
	err, least := ErrNoNamespace.With("namespace.unknown", id), min(2, (len(typed)+1)/2)+1
	for _, ns := range known {
		distance := min(levenshtein.ComputeDistance(typed, strings.ToLower(ns.ID)), levenshtein.ComputeDistance(typed, strings.ToLower(ns.Name)))
		if distance < least {
			err, least = ErrNoNamespace.With("namespace.misspelt", id, ns.ID), distance
		}
	}
	return NamespaceInfo{}, err
}

// Require refuses, before an operator's write, a namespace that neither exists nor
// holds anything, which is most likely misspelt. Applications may use any.
func (n *Namespaces) Require(ctx context.Context, who auth.Principal, id string) error {
	inTouch := n.store.Sync(ctx)
	created, err := n.created()
	switch {
	case err != nil || slices.ContainsFunc(created, func(ns Namespace) bool { return ns.ID == id }):
		return err
	case slices.ContainsFunc(n.store.All(), func(c *Config) bool { return c.Namespace == id }) || id != "" && len(n.services.Services(id)) > 0:
		return nil
	case !inTouch:
		return errStale
	}
	_, err = n.Get(ctx, who, id, false)
	if errors.Is(err, ErrNoNamespace) {
		return ErrNoNamespace.With("namespace.create-first", fault.From(err))
	}
	return err
}
