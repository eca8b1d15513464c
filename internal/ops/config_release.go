package ops

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// ConfigFile is one config of a release.
type ConfigFile struct {
	DataID  string `json:"dataId"`
	Content string `json:"content"`
}

// ReleaseConfigs publishes configs of one group together.
type ReleaseConfigs struct {
	// ConfigEdit's Base is a version of the manifest.
	ConfigEdit
	Manifest config.Key
	Files    []ConfigFile
	NoCheck  bool
	// Prune deletes the configs that the last release had and this one lacks.
	Prune bool
	// Source is where the files are kept, if that is known.
	Source config.Source
	// TakeOver goes ahead where the error would be ErrOtherRelease.
	TakeOver bool
}

// Release writes the files that changed, and a manifest of them all, in one
// entry of the log.
func (c *Configs) Release(ctx context.Context, caller auth.Caller, req ReleaseConfigs) (ConfigOutcome, error) {
	who, err := c.admit(ctx, caller, auth.Principal.Operate, auth.Write, req.Manifest)
	if err != nil {
		return ConfigOutcome{}, err
	}
	if len(req.Files) == 0 {
		return ConfigOutcome{}, fault.Errorf(fault.Invalid, "a release needs at least one config")
	}
	if err := c.requireNamespace(ctx, who, req.Manifest.Namespace); err != nil {
		return ConfigOutcome{}, err
	}
	last, err := c.manifest(ctx, req.Manifest)
	if err != nil {
		return ConfigOutcome{}, err
	}
	w := config.Write{Manifest: &config.Change{Key: req.Manifest, IfNumber: req.Base, Source: last.nextSource(req)}}
	for _, file := range req.Files {
		w.Changes = append(w.Changes, config.Change{Key: req.Manifest.Sibling(file.DataID), Content: []byte(file.Content), Keep: config.KeepAll})
	}
	warnings, err := c.vetRelease(who, w, req.NoCheck)
	if err != nil {
		return ConfigOutcome{}, err
	}
	if req.Prune {
		for _, dataID := range last.lackedBy(req.Files) {
			w.Changes = append(w.Changes, config.Change{Key: req.Manifest.Sibling(dataID), Delete: true})
		}
	}
	if err := cmp.Or(checkConfigs(who, auth.Principal.Operate, auth.Write, w.Keys()...), last.pin(w.Manifest), last.checkSource(req)); err != nil {
		return ConfigOutcome{}, err
	}
	taken, err := c.takenFromOthers(ctx, who, last, w, req.TakeOver)
	if err != nil {
		return ConfigOutcome{}, err
	}
	outcome, err := c.editRelease(ctx, who, caller, last, w, req.ConfigEdit)
	outcome.Warnings, outcome.Overwritten = warnings, slices.Compact(slices.Sorted(slices.Values(append(outcome.Overwritten, taken...))))
	return outcome, err
}

// restoreRelease writes the configs of an earlier manifest again.
func (c *Configs) restoreRelease(ctx context.Context, who auth.Principal, caller auth.Caller, req RestoreConfig, old config.Manifest) (ConfigOutcome, error) {
	last, err := c.manifest(ctx, req.Key)
	if err != nil && !errors.Is(err, errNoManifest) { // A manifest that someone spoilt can be restored too.
		return ConfigOutcome{}, err
	}
	w := config.Write{Manifest: &config.Change{Key: req.Key, IfNumber: req.Base, Source: last.version.Source}}
	if w.Changes, err = c.releaseAsOf(who, req.Key, old); err != nil {
		return ConfigOutcome{}, err
	}
	if err := last.pin(w.Manifest); err != nil {
		return ConfigOutcome{}, err
	}
	return c.editRelease(ctx, who, caller, last, w, req.ConfigEdit)
}

// vetRelease checks the syntax only of what changes, so that a config which an
// SDK published as it is does not block every release.
func (c *Configs) vetRelease(who auth.Principal, w config.Write, noCheck bool) (warnings []string, err error) {
	if err := checkConfigs(who, auth.Principal.Operate, auth.Write, w.Keys()...); err != nil {
		return nil, err
	}
	if err := c.Limits().ValidateWrite(w); err != nil {
		return nil, err
	}
	for _, change := range w.Changes {
		current := config.Main(c.store.Lookup(change.Key))
		found, err := c.vet(change, noCheck || current != nil && current.SHA256 == config.SHA256(change.Content))
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, found...)
	}
	return warnings, nil
}

var errNoManifest = fault.Sentinel(fault.Conflict, "no-manifest", "the config is no manifest")

// manifest returns the release that is in place.
func (c *Configs) manifest(ctx context.Context, key config.Key) (lastRelease, error) {
	doc, err := c.read(ctx, key, config.Main)
	if errors.Is(err, config.ErrNotFound) {
		return lastRelease{}, nil
	}
	if err != nil {
		return lastRelease{}, err
	}
	manifest, ok := config.ParseManifest(doc.Content)
	if !ok {
		return lastRelease{version: doc.Version}, errNoManifest.Withf("%s exists and is no manifest: give the release's manifest another name", key)
	}
	return lastRelease{version: doc.Version, members: manifest.Configs}, nil
}

// releaseAsOf finds in the history the configs that a manifest lists.
func (c *Configs) releaseAsOf(who auth.Principal, key config.Key, manifest config.Manifest) (changes []config.Change, err error) {
	size := 0
	for _, dataID := range slices.Sorted(maps.Keys(manifest.Configs)) {
		member := key.Sibling(dataID)
		if err := checkConfigs(who, auth.Principal.Operate, auth.Write, member); err != nil {
			return nil, err
		}
		doc, err := c.store.Find(member, func(v config.Version) bool {
			return v.Op != config.Deleted && v.SHA256 == manifest.Configs[dataID].SHA256
		})
		if errors.Is(err, config.ErrNoVersion) {
			return nil, config.ErrNoVersion.Withf("the history no longer has %s as it was in release %d", dataID, manifest.Version)
		}
		if err != nil {
			return nil, err
		}
		size += doc.Size
		if err := c.Limits().CheckBatch(len(changes)+1, size); err != nil {
			return nil, err
		}
		changes = append(changes, config.Change{Key: member, Content: []byte(doc.Content), Meta: doc.Meta})
	}
	return changes, nil
}

// ConfigRelease is the configs of a release as they are served now.
type ConfigRelease struct {
	// Version is that of the manifest. It is 0 if there is none yet, and Files
	// are then all configs of the group that the caller may read.
	Version int          `json:"version"`
	Files   []ConfigFile `json:"files"`
	// Drifted were changed or deleted since the manifest was written.
	Drifted []string `json:"drifted,omitempty"`
}

// pullAttempts bounds how often a pull starts again because a release came.
const pullAttempts = 5

// Pull returns the configs of the release with that manifest, never a mix of two.
func (c *Configs) Pull(ctx context.Context, caller auth.Caller, key config.Key) (ConfigRelease, error) {
	who, err := c.admit(ctx, caller, auth.Principal.Operate, auth.Read, key)
	if err != nil {
		return ConfigRelease{}, err
	}
	for range pullAttempts {
		if !c.store.Sync(ctx) {
			return ConfigRelease{}, errStaleConfigs()
		}
		release, err := c.pull(ctx, who, key)
		if err != nil {
			return release, err
		}
		if last, err := c.manifest(ctx, key); err != nil || last.version.Number == release.Version {
			return release, err
		}
	}
	return ConfigRelease{}, fault.Errorf(fault.Conflict, "%s keeps changing: try again", key)
}

func (c *Configs) pull(ctx context.Context, who auth.Principal, key config.Key) (ConfigRelease, error) {
	last, err := c.manifest(ctx, key)
	if err != nil {
		return ConfigRelease{}, err
	}
	for dataID := range last.members {
		if err := who.Operate(auth.Read, configResource(key.Sibling(dataID))); err != nil {
			return ConfigRelease{}, err
		}
	}
	found, err := c.store.Search(config.Filter{Namespace: key.Namespace, Group: key.Group}, func(k config.Key) bool {
		_, listed := last.members[k.DataID]
		return listed || last.version.Number == 0 && who.Can(auth.Read, configResource(k))
	})
	if err != nil {
		return ConfigRelease{}, err
	}
	entries, err := c.withContent(found)
	release := ConfigRelease{Version: last.version.Number, Files: []ConfigFile{}}
	for _, entry := range entries {
		release.Files = append(release.Files, ConfigFile{DataID: entry.DataID, Content: entry.Content})
		if last.members[entry.DataID].SHA256 == entry.SHA256 {
			delete(last.members, entry.DataID)
		}
	}
	release.Drifted = slices.Sorted(maps.Keys(last.members))
	return release, err
}
