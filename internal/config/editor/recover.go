package editor

import (
	"cmp"
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/config/planner"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// Recovery says how the configs that were taken from a backup go back into their namespace.
type Recovery struct {
	Namespace   string `query:"namespace" default:"public" doc:"Namespace."`
	Name        string `query:"name" doc:"The name under which the namespace is created, if it is not on the list."`
	Description string `query:"description" doc:"Its description in that case."`
	Whole       bool   `query:"whole" doc:"The archive stands for the whole namespace or group, so the plan names the configs that it lacks."`
	Group       string `query:"group" doc:"The group that it stands for."`
	Prune       bool   `query:"prune" doc:"Delete those configs."`
	Message     string `query:"message" doc:"Why, for the history."`
	plan.Review
}

// Recover makes configs what an archive says, with exactly its attributes.
func (e *Editor) Recover(ctx context.Context, who auth.Principal, file []byte, req Recovery) (Transferred, error) {
	if err := cmp.Or(config.ValidateName("namespace", req.Namespace), e.Store.RequireSync(ctx)); err != nil {
		return Transferred{}, err
	}
	contents, err := archive.Read(file, req.Namespace, e.Store.Limits().ForArchive())
	if err != nil {
		return Transferred{}, err
	}
	keepAttributes(contents.Changes, false)
	w := config.Write{Changes: contents.Changes, Supersede: true, InParts: true, By: config.Author{Message: req.Message}}
	about := planner.Proposal{Warnings: contentWarnings(contents)}
	var kept []string
	for _, key := range e.lacking(who, req, contents) {
		if req.Prune {
			w.Changes = append(w.Changes, config.Change{Key: key, Delete: true})
		} else {
			kept = append(kept, key.Group+"/"+key.DataID)
		}
	}
	if len(kept) > 0 {
		about.Warnings = append(about.Warnings, message.New("archive.backup-lacks", config.NameSome(kept)))
	}
	ns := config.Namespace{ID: req.Namespace, Name: req.Name, Description: req.Description}
	if about.Items, err = e.planNamespace(who, ns, req.Review); err != nil {
		return Transferred{}, err
	}
	result, p, err := e.commit(ctx, who, w, req.Review, about)
	if err == nil && len(about.Items) > 0 && !req.DryRun { // It comes last, so that a refusal leaves nothing behind.
		_, err = e.Namespaces.Create(context.WithoutCancel(ctx), ns, config.NamespaceGuard{OwnName: true})
	}
	done := Transferred{Plan: p, Ignored: contents.Ignored, Lost: contents.Lost}
	done.sort(w, result)
	return done, err
}

// lacking returns the configs that the caller sees, and of which an archive that stands for them knows nothing.
func (e *Editor) lacking(who auth.Principal, req Recovery, contents archive.Contents) (keys []config.Key) {
	if !req.Whole {
		return nil
	}
	known := make(map[string]bool, len(contents.Changes))
	for _, c := range contents.Changes {
		known[c.Key.Group+"/"+c.Key.DataID] = true
	}
	for _, entry := range append(contents.Ignored, contents.Lost...) {
		known[entry.Name] = true
	}
	for _, c := range e.Store.Search(config.Filter{Namespace: req.Namespace, Group: req.Group}, config.ReadableBy(who)) {
		if !known[c.Group+"/"+c.DataID] {
			keys = append(keys, c.Key)
		}
	}
	return keys
}

// planNamespace returns the creation of a namespace that had been created and is gone, which takes an administrator.
func (e *Editor) planNamespace(who auth.Principal, ns config.Namespace, review plan.Review) ([]plan.Item, error) {
	if ns.Name == "" {
		return nil, nil
	}
	switch absent, err := e.Namespaces.Creatable(ns); {
	case !absent:
		return nil, err
	case err != nil: // It may name another namespace.
		return nil, cmp.Or(who.RequireAdmin(), err)
	}
	item := plan.Item{Action: plan.Create, Kind: plan.Namespace, Name: ns.ID, Attributes: []plan.Change{{Name: "name", To: ns.Name}}}
	if ns.Description != "" {
		item.Attributes = append(item.Attributes, plan.Change{Name: "description", To: ns.Description})
	}
	if review.DryRun {
		return []plan.Item{item}, nil
	}
	return []plan.Item{item}, who.RequireAdmin()
}
