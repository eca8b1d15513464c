package editor

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
)

// Transfer is how an import or a clone writes, into a namespace that exists or holds something.
type Transfer struct {
	Namespace string `query:"namespace" short:"n" default:"public" doc:"Namespace."`
	// Policy is config.Abort unless set.
	Policy config.Policy `query:"policy" default:"abort" enum:"abort,skip,overwrite" doc:"If a config exists: abort and write nothing, skip it, or overwrite it."`
	// User is the name that the caller gives. A login's name goes before it.
	User string `kong:"-"`
	// DryRun writes nothing, and fills in the Preview.
	DryRun bool `kong:"-"`
	// Shown is the Preview that someone approved, if any. If it no longer holds,
	// nothing is written, and the error is config.ErrChanged or config.ErrRolloutActive.
	Shown []Preview `kong:"-"`
}

// Transferred is what an import or a clone did.
type Transferred struct {
	Written []config.Key `json:"written"`
	// Skipped were not written: under config.Skip because they exist, under
	// config.Abort because others do.
	Skipped []config.Key `json:"skipped"`
	// Conflicts are the existing configs that made config.Abort write nothing.
	Conflicts []config.Key      `json:"conflicts"`
	Ignored   []archive.Ignored `json:"ignored"`
	Lost      []archive.Ignored `json:"lost,omitempty" doc:"What an imported config lacks, and what the export left out."`
	// Preview has each config of a dry run, whatever the policy.
	Preview []Preview `json:"-"`
}

// Preview is a config that a transfer brings, and the one in its way.
type Preview struct {
	Key     config.Key
	Content string
	// Existing has the Number 0 if there is none.
	Existing config.Document
	// Staged is the number of the version whose rollout a write would abort, or 0.
	Staged int
}

// Import writes the configs of a zip archive, all or none. Its errors include
// config.ErrNoNamespace and those of package archive.
func (e *Editor) Import(ctx context.Context, who auth.Principal, file []byte, t Transfer) (Transferred, error) {
	if err := config.ValidateName("namespace", t.Namespace); err != nil {
		return Transferred{}, err
	}
	contents, err := archive.Read(file, t.Namespace, e.Store.Limits())
	if err != nil {
		return Transferred{}, err
	}
	done, err := e.transfer(ctx, who, contents.Changes, "imported", t)
	done.Ignored, done.Lost = contents.Ignored, contents.Lost
	return done, err
}

// CloneItem is the ID of a config, and the copy's names where they differ.
type CloneItem struct {
	ID     uint64
	Group  string
	DataID string
}

// Clone copies configs, all or none, leaving out IDs that name none that the caller
// may read. Its errors include config.ErrNoNamespace and config.ErrNothingSelected.
func (e *Editor) Clone(ctx context.Context, who auth.Principal, items []CloneItem, t Transfer) (Transferred, error) {
	var filter config.Filter
	for _, item := range items {
		filter.IDs = append(filter.IDs, item.ID)
	}
	entries, err := e.snapshot(ctx, who, filter)
	if err != nil {
		return Transferred{}, err
	}
	sources := map[uint64]config.Document{}
	for _, entry := range entries {
		sources[entry.Config.ID] = entry.Document
	}
	var changes []config.Change
	size := 0
	for _, item := range items {
		source, found := sources[item.ID]
		if !found {
			continue
		}
		size += source.Size
		if err := e.Store.Limits().CheckBatch(len(changes)+1, size); err != nil {
			return Transferred{}, err
		}
		key := config.Key{Namespace: t.Namespace, Group: cmp.Or(item.Group, source.Group), DataID: cmp.Or(item.DataID, source.DataID)}
		changes = append(changes, config.Change{Key: key, Content: []byte(source.Content), Meta: source.Meta})
	}
	if len(changes) == 0 {
		return Transferred{}, config.ErrNothingSelected
	}
	return e.transfer(ctx, who, changes, "cloned", t)
}

// transfer commits at least one change, all to one namespace.
func (e *Editor) transfer(ctx context.Context, who auth.Principal, changes []config.Change, why string, t Transfer) (done Transferred, err error) {
	w := config.Write{Changes: changes, Policy: cmp.Or(t.Policy, config.Abort), Supersede: true, By: config.Author{User: t.User, Message: why}}
	if w.Policy != config.Abort && w.Policy != config.Skip && w.Policy != config.Overwrite {
		return done, fault.New(fault.Invalid, "config.bad-policy", w.Policy)
	}
	if err := config.Authorise(who, auth.Write, w.Keys()...); err != nil {
		return done, err
	}
	if err := e.Namespaces.Require(ctx, who, t.Namespace); err != nil {
		return done, err
	}
	if t.DryRun {
		done.Preview, err = e.preview(who, w)
		return done, err
	}
	if t.Shown != nil {
		if err := bindToPreview(&w, t.Shown); err != nil {
			return done, err
		}
	}
	result, err := e.Store.Write(ctx, w)
	if err != nil {
		return done, err
	}
	settled := map[config.Key]bool{}
	for _, v := range result.Written {
		done.Written, settled[v.Key] = append(done.Written, v.Key), true
	}
	if w.Policy == config.Abort {
		for _, key := range result.Existing {
			done.Conflicts, settled[key] = append(done.Conflicts, key), true
		}
	}
	for _, key := range w.Keys() {
		if !settled[key] {
			done.Skipped = append(done.Skipped, key)
		}
	}
	return done, nil
}

func (e *Editor) preview(who auth.Principal, w config.Write) (previews []Preview, err error) {
	if err := cmp.Or(config.Authorise(who, auth.Read, w.Keys()...), e.Store.Limits().ValidateWrite(w)); err != nil {
		return nil, err
	}
	size := 0
	for _, change := range w.Changes {
		existing, err := e.Store.Read(change.Key, config.Main)
		if err != nil && !errors.Is(err, config.ErrNotFound) {
			return nil, err
		}
		size += existing.Size
		if err := e.Store.Limits().CheckBatch(1, size); err != nil {
			return nil, err
		}
		p := Preview{Key: change.Key, Content: string(change.Content), Existing: existing}
		if staged := e.Store.Lookup(change.Key).Current(config.Staged); staged != nil {
			p.Staged = staged.Number
		}
		previews = append(previews, p)
	}
	return previews, nil
}

// bindToPreview makes a write fail, as it is applied, unless it replaces the very versions that were shown.
func bindToPreview(w *config.Write, shown []Preview) error {
	if !slices.EqualFunc(w.Changes, shown, func(c config.Change, p Preview) bool { return c.Key == p.Key && string(c.Content) == p.Content }) {
		return config.ErrChanged.With("config.preview-moved")
	}
	for i := range w.Changes {
		w.Changes[i].IfNumber = &shown[i].Existing.Number
	}
	w.Supersede = slices.ContainsFunc(shown, func(p Preview) bool { return p.Staged != 0 })
	return nil
}

// Export selects configs for an archive.
type Export struct {
	config.Filter
	// Layout is archive.Typed unless set.
	Layout archive.Layout
}

// Export returns a zip archive of the configs that match and that the caller may read.
func (e *Editor) Export(ctx context.Context, who auth.Principal, req Export) ([]byte, error) {
	entries, err := e.snapshot(ctx, who, req.Filter)
	if err != nil {
		return nil, err
	}
	var docs []config.Document
	for _, entry := range entries {
		if entry.Namespace != entries[0].Namespace {
			return nil, fault.New(fault.Invalid, "archive.one-namespace")
		}
		docs = append(append(docs, entry.Document), graysOf(entry.Config)...)
	}
	for _, cfg := range e.Store.OnlyGray(req.Filter, config.ReadableBy(who)) {
		docs = append(docs, graysOf(cfg)...)
	}
	file, err := archive.Write(docs, cmp.Or(req.Layout, archive.Typed))
	if err != nil || len(entries) == 0 {
		return file, err
	}
	// Attributes count against the limits of an import too.
	contents, err := archive.Read(file, entries[0].Namespace, e.Store.Limits())
	if err := cmp.Or(err, e.Store.Limits().ValidateWrite(config.Write{Changes: contents.Changes})); err != nil {
		return nil, fault.From(err).With("archive.not-importable", fault.From(err))
	}
	return file, nil
}

// graysOf returns the gray versions of a config, without their content.
func graysOf(cfg *config.Config) (docs []config.Document) {
	for _, gray := range cfg.Grays {
		docs = append(docs, config.Document{Version: gray.Version})
	}
	return docs
}

// snapshot is Search for a copy that will be relied on, so it is never stale.
func (e *Editor) snapshot(ctx context.Context, who auth.Principal, filter config.Filter) ([]config.Entry, error) {
	if err := e.Store.RequireSync(ctx); err != nil {
		return nil, err
	}
	return e.Store.Entries(e.Store.Search(filter, config.ReadableBy(who)))
}
