package ops

import (
	"context"
	"errors"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// ConfigEntry is one version of a config, as operators see it.
type ConfigEntry struct {
	config.Document
	// Config has the time of creation, the creator and the gray versions.
	Config *config.Config
}

// ShowConfig names the main version of a config or, with Gray, a gray one,
// such as config.Beta.
type ShowConfig struct {
	Key  config.Key
	Gray string
}

// Show returns that very version, whoever asks, or config.ErrNotFound. Unlike
// Get, it is no evidence that an application has the content.
func (c *Configs) Show(ctx context.Context, caller auth.Caller, req ShowConfig) (entry ConfigEntry, err error) {
	if _, err := c.admit(ctx, caller, auth.Principal.Require, auth.Read, req.Key); err != nil {
		return entry, err
	}
	entry.Document, err = c.read(ctx, req.Key, func(cfg *config.Config) *config.Version {
		entry.Config = cfg
		return cfg.Current(req.Gray)
	})
	return entry, err
}

// SearchConfigs asks for a page of configs. A Limit of 0 means all.
type SearchConfigs struct {
	config.Filter
	Offset, Limit int
	WithContent   bool
}

// ConfigPage is a page of configs, and the number on all pages.
type ConfigPage struct {
	Total   int
	Entries []ConfigEntry
}

// ConfigList is a ConfigPage without content.
type ConfigList struct {
	Total   int            `json:"total"`
	Configs []ListedConfig `json:"configs"`
}

// ListedConfig is a config's main version, and the names of its gray ones.
type ListedConfig struct {
	config.Version
	Grays []string `json:"grays,omitempty"`
}

// List leaves out the content.
func (p ConfigPage) List() ConfigList {
	list := ConfigList{Total: p.Total, Configs: make([]ListedConfig, 0, len(p.Entries))}
	for entry := range timeslice.Values(p.Entries, 1) {
		list.Configs = append(list.Configs, ListedConfig{Version: entry.Version, Grays: entry.Config.GrayNames()})
	}
	return list
}

// Search lists the main versions that match and that the caller may read, in
// key order.
func (c *Configs) Search(ctx context.Context, caller auth.Caller, req SearchConfigs) (ConfigPage, error) {
	who, err := c.gate.Identify(ctx, caller)
	if err != nil {
		return ConfigPage{}, err
	}
	if err := auth.RequireList(who, req.Namespace); err != nil {
		return ConfigPage{}, err
	}
	c.store.Sync(ctx)
	found, err := c.store.Search(req.Filter, readableConfigs(who))
	if err != nil {
		return ConfigPage{}, err
	}
	page := ConfigPage{Total: len(found)}
	if found, err = configWindow(found, req.Offset, req.Limit); err != nil {
		return page, err
	}
	if req.WithContent {
		page.Entries, err = c.withContent(found)
		return page, err
	}
	page.Entries = slices.Grow(page.Entries, len(found))
	for cfg := range timeslice.Values(found, 1) {
		page.Entries = append(page.Entries, ConfigEntry{Document: config.Document{Version: *cfg.Main}, Config: cfg})
	}
	return page, nil
}

func (c *Configs) withContent(configs []*config.Config) (entries []ConfigEntry, err error) {
	size := 0
	err = c.store.Each(configs, func(cfg *config.Config, doc config.Document) error {
		entries = append(entries, ConfigEntry{Document: doc, Config: cfg})
		if size += doc.Size; len(entries) == 1 {
			return nil
		}
		return c.Limits().CheckBatch(len(entries), size)
	})
	return entries, err
}

func configWindow[T any](all []T, offset, limit int) ([]T, error) {
	if offset < 0 || limit < 0 {
		return nil, fault.Errorf(fault.Invalid, "a page has neither a negative start nor a negative size")
	}
	all = all[min(offset, len(all)):]
	if limit > 0 {
		all = all[:min(limit, len(all))]
	}
	return all, nil
}

// ConfigHistory asks for a page of a config's history. A Limit of 0 means all.
type ConfigHistory struct {
	Key           config.Key
	Offset, Limit int
}

// VersionPage is a page of versions, and the number on all pages.
type VersionPage struct {
	Total    int
	Versions []config.Version
}

// History lists the versions that are kept, newest first, also of a deleted config.
func (c *Configs) History(ctx context.Context, caller auth.Caller, req ConfigHistory) (VersionPage, error) {
	if _, err := c.admit(ctx, caller, auth.Principal.Operate, auth.Read, req.Key); err != nil {
		return VersionPage{}, err
	}
	c.store.Sync(ctx)
	history, err := c.store.History(req.Key)
	if err != nil {
		return VersionPage{}, err
	}
	page := VersionPage{Total: len(history)}
	page.Versions, err = configWindow(history, req.Offset, req.Limit)
	return page, err
}

// ConfigVersion names a version by its ID or by its Number.
type ConfigVersion struct {
	Key    config.Key
	ID     uint64
	Number int
}

// ConfigRevision is a version, and the one that it replaced.
type ConfigRevision struct {
	config.Document
	// Before is nil if nothing was replaced, or the history no longer has it.
	Before *config.Document
}

// Version returns one version from the history, or config.ErrNoVersion, or
// config.ErrOtherHistory for the ID of another config's.
func (c *Configs) Version(ctx context.Context, caller auth.Caller, req ConfigVersion) (ConfigRevision, error) {
	if _, err := c.admit(ctx, caller, auth.Principal.Operate, auth.Read, req.Key); err != nil {
		return ConfigRevision{}, err
	}
	c.store.Sync(ctx)
	doc, err := c.store.Find(req.Key, func(v config.Version) bool { return v.ID == req.ID || v.Number == req.Number })
	if req.ID != 0 && errors.Is(err, config.ErrNoVersion) {
		return ConfigRevision{}, c.store.Elsewhere(req.ID, err)
	} else if err != nil {
		return ConfigRevision{}, err
	}
	before, err := c.store.Find(req.Key, func(v config.Version) bool { return v.ID == doc.Replaced })
	if errors.Is(err, config.ErrNoVersion) {
		return ConfigRevision{Document: doc}, nil
	}
	return ConfigRevision{Document: doc, Before: &before}, err
}
