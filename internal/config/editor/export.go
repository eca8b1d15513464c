package editor

import (
	"cmp"
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
)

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
