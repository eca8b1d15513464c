package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
)

// ErrNothingSelected means that a clone names no config that exists.
var ErrNothingSelected = fault.Sentinel(fault.Invalid, "nothing-selected", "no config is selected")

// ExportConfigs selects configs for an archive.
type ExportConfigs struct {
	config.Filter
	// Layout is archive.Typed unless set.
	Layout archive.Layout
}

// Export returns a zip archive of the configs that match and that the caller may read.
func (c *Configs) Export(ctx context.Context, caller auth.Caller, req ExportConfigs) ([]byte, error) {
	who, err := loggedIn(ctx, c.gate, caller)
	if err != nil {
		return nil, err
	}
	entries, err := c.snapshot(ctx, who, req.Filter)
	if err != nil {
		return nil, err
	}
	var docs []config.Document
	for _, entry := range entries {
		if entry.Namespace != entries[0].Namespace {
			return nil, fault.Errorf(fault.Invalid, "an archive holds the configs of one namespace")
		}
		docs = append(append(docs, entry.Document), graysOf(entry.Config)...)
	}
	for _, cfg := range c.store.OnlyGray(req.Filter, readableConfigs(who)) {
		docs = append(docs, graysOf(cfg)...)
	}
	file, err := archive.Write(docs, cmp.Or(req.Layout, archive.Typed))
	if err != nil || len(entries) == 0 {
		return file, err
	}
	// Attributes count against the limits of an import too.
	contents, err := archive.Read(file, entries[0].Namespace, c.Limits())
	if err := cmp.Or(err, c.Limits().ValidateWrite(config.Write{Changes: contents.Changes})); err != nil {
		return nil, fmt.Errorf("the archive could not be imported again, so select other or fewer configs: %w", err)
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
func (c *Configs) snapshot(ctx context.Context, who auth.Principal, filter config.Filter) ([]ConfigEntry, error) {
	if !c.store.Sync(ctx) {
		return nil, errStaleConfigs()
	}
	found, err := c.store.Search(filter, readableConfigs(who))
	if err != nil {
		return nil, err
	}
	return c.withContent(found)
}

func errStaleConfigs() error {
	return config.ErrOutOfTouch.Withf("this node is out of touch with the leader, so its configs may be stale")
}

// ImportConfigs is a zip archive to import into a namespace that exists or holds something.
type ImportConfigs struct {
	Namespace string
	Archive   []byte
	// Policy is config.Abort unless set.
	Policy config.Policy
	// User is the name that the caller gives. A login's name goes before it.
	User string
	// DryRun writes nothing, and fills in the Preview.
	DryRun bool
	// Shown is the Preview that someone approved, if any. If it no longer holds,
	// nothing is written, and the error is config.ErrChanged or config.ErrRolloutActive.
	Shown []ConfigPreview
}

// ConfigTransfer is what an import or a clone did.
type ConfigTransfer struct {
	Written []config.Key `json:"written"`
	// Skipped were not written: under config.Skip because they exist, under
	// config.Abort because others do.
	Skipped []config.Key `json:"skipped"`
	// Conflicts are the existing configs that made config.Abort write nothing.
	Conflicts []config.Key      `json:"conflicts"`
	Ignored   []archive.Ignored `json:"ignored"`
	Lost      []archive.Ignored `json:"lost,omitempty" doc:"What an imported config lacks, and what the export left out."`
	// Preview has each config of a dry run, whatever the policy.
	Preview []ConfigPreview `json:"-"`
}

// ConfigPreview is a config that a transfer brings, and the one in its way.
type ConfigPreview struct {
	Key     config.Key
	Content string
	// Existing has the Number 0 if there is none.
	Existing config.Document
	// Staged is the number of the version whose rollout a write would abort, or 0.
	Staged int
}

// Import writes the configs of an archive, all or none. Its errors include
// config.ErrNoNamespace and those of package archive.
func (c *Configs) Import(ctx context.Context, caller auth.Caller, req ImportConfigs) (ConfigTransfer, error) {
	who, err := loggedIn(ctx, c.gate, caller)
	if err != nil {
		return ConfigTransfer{}, err
	}
	if err := config.ValidateName("namespace", req.Namespace); err != nil {
		return ConfigTransfer{}, err
	}
	contents, err := archive.Read(req.Archive, req.Namespace, c.Limits())
	if err != nil {
		return ConfigTransfer{}, err
	}
	done, err := c.transfer(ctx, who, caller, config.Write{
		Changes: contents.Changes, Policy: req.Policy, By: config.Author{User: req.User, Message: "imported"},
	}, req.DryRun, req.Shown)
	done.Ignored, done.Lost = contents.Ignored, contents.Lost
	return done, err
}

// CloneConfigs copies configs into a namespace that exists or holds something.
type CloneConfigs struct {
	Namespace string
	Items     []CloneItem
	// Policy, User, DryRun and Shown are as for an import.
	Policy config.Policy
	User   string
	DryRun bool
	Shown  []ConfigPreview
}

// CloneItem is the ID of a config, and the copy's names where they differ.
type CloneItem struct {
	ID     uint64
	Group  string
	DataID string
}

// Clone copies configs, all or none, leaving out IDs that name none that the
// caller may read. Its errors include config.ErrNoNamespace and ErrNothingSelected.
func (c *Configs) Clone(ctx context.Context, caller auth.Caller, req CloneConfigs) (ConfigTransfer, error) {
	who, err := loggedIn(ctx, c.gate, caller)
	if err != nil {
		return ConfigTransfer{}, err
	}
	var filter config.Filter
	for _, item := range req.Items {
		filter.IDs = append(filter.IDs, item.ID)
	}
	entries, err := c.snapshot(ctx, who, filter)
	if err != nil {
		return ConfigTransfer{}, err
	}
	sources := map[uint64]config.Document{}
	for _, entry := range entries {
		sources[entry.Config.ID] = entry.Document
	}
	w := config.Write{Policy: req.Policy, By: config.Author{User: req.User, Message: "cloned"}}
	size := 0
	for _, item := range req.Items {
		source, found := sources[item.ID]
		if !found {
			continue
		}
		size += source.Size
		if err := c.Limits().CheckBatch(len(w.Changes)+1, size); err != nil {
			return ConfigTransfer{}, err
		}
		key := config.Key{Namespace: req.Namespace, Group: cmp.Or(item.Group, source.Group), DataID: cmp.Or(item.DataID, source.DataID)}
		w.Changes = append(w.Changes, config.Change{Key: key, Content: []byte(source.Content), Meta: source.Meta})
	}
	if len(w.Changes) == 0 {
		return ConfigTransfer{}, ErrNothingSelected
	}
	return c.transfer(ctx, who, caller, w, req.DryRun, req.Shown)
}

// transfer commits at least one change, all to one namespace.
func (c *Configs) transfer(ctx context.Context, who auth.Principal, caller auth.Caller, w config.Write, dryRun bool, shown []ConfigPreview) (done ConfigTransfer, err error) {
	w.Policy, w.Supersede = cmp.Or(w.Policy, config.Abort), true
	if w.Policy != config.Abort && w.Policy != config.Skip && w.Policy != config.Overwrite {
		return done, fault.Errorf(fault.Invalid, "the policy is abort, skip or overwrite, not %q", w.Policy)
	}
	if err := checkConfigs(who, auth.Principal.Operate, auth.Write, w.Keys()...); err != nil {
		return done, err
	}
	if err := c.requireNamespace(ctx, who, w.Changes[0].Key.Namespace); err != nil {
		return done, err
	}
	if dryRun {
		done.Preview, err = c.preview(who, w)
		return done, err
	}
	if shown != nil {
		if err := bindToPreview(&w, shown); err != nil {
			return done, err
		}
	}
	result, err := c.write(ctx, who, caller, w)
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

func (c *Configs) preview(who auth.Principal, w config.Write) (previews []ConfigPreview, err error) {
	if err := cmp.Or(checkConfigs(who, auth.Principal.Operate, auth.Read, w.Keys()...), c.Limits().ValidateWrite(w)); err != nil {
		return nil, err
	}
	size := 0
	for _, change := range w.Changes {
		existing, err := c.store.Read(change.Key, config.Main)
		if err != nil && !errors.Is(err, config.ErrNotFound) {
			return nil, err
		}
		size += existing.Size
		if err := c.Limits().CheckBatch(1, size); err != nil {
			return nil, err
		}
		p := ConfigPreview{Key: change.Key, Content: string(change.Content), Existing: existing}
		if staged := c.store.Lookup(change.Key).Current(config.Staged); staged != nil {
			p.Staged = staged.Number
		}
		previews = append(previews, p)
	}
	return previews, nil
}

// bindToPreview makes a write fail, as it is applied, unless it replaces the very versions that were shown.
func bindToPreview(w *config.Write, shown []ConfigPreview) error {
	if !slices.EqualFunc(w.Changes, shown, func(c config.Change, p ConfigPreview) bool { return c.Key == p.Key && string(c.Content) == p.Content }) {
		return config.ErrChanged.Withf("the configs to copy have changed since they were shown")
	}
	for i := range w.Changes {
		w.Changes[i].IfNumber = &shown[i].Existing.Number
	}
	w.Supersede = slices.ContainsFunc(shown, func(p ConfigPreview) bool { return p.Staged != 0 })
	return nil
}
