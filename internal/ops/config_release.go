package ops

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/fault"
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
	last, number, err := c.manifest(ctx, req.Manifest)
	if err != nil {
		return ConfigOutcome{}, err
	}
	if req.Base == nil && req.Prune { // What is pruned was worked out from this manifest.
		req.Base = &number
	}
	w := config.Write{Manifest: &config.Change{Key: req.Manifest, IfNumber: req.Base}}
	for _, file := range req.Files {
		w.Changes = append(w.Changes, config.Change{Key: req.Manifest.Sibling(file.DataID), Content: []byte(file.Content), Keep: config.KeepAll})
		delete(last.Configs, file.DataID)
	}
	warnings, err := c.vetRelease(who, w, req.NoCheck)
	if err != nil {
		return ConfigOutcome{}, err
	}
	if req.Prune {
		for _, dataID := range slices.Sorted(maps.Keys(last.Configs)) {
			w.Changes = append(w.Changes, config.Change{Key: req.Manifest.Sibling(dataID), Delete: true})
		}
	}
	outcome, err := c.edit(ctx, who, caller, w, req.ConfigEdit)
	outcome.Warnings = warnings
	return outcome, err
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

// manifest returns the current manifest and its number, which is 0 if there is none.
func (c *Configs) manifest(ctx context.Context, key config.Key) (config.Manifest, int, error) {
	doc, err := c.read(ctx, key, config.Main)
	if errors.Is(err, config.ErrNotFound) {
		return config.Manifest{}, 0, nil
	}
	if err != nil {
		return config.Manifest{}, 0, err
	}
	manifest, ok := config.ParseManifest(doc.Content)
	if !ok {
		return manifest, 0, fault.Errorf(fault.Conflict, "%s exists and is no manifest: give the release's manifest another name", key)
	}
	return manifest, doc.Number, nil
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
		if _, number, err := c.manifest(ctx, key); err != nil || number == release.Version {
			return release, err
		}
	}
	return ConfigRelease{}, fault.Errorf(fault.Conflict, "%s keeps changing: try again", key)
}

func (c *Configs) pull(ctx context.Context, who auth.Principal, key config.Key) (ConfigRelease, error) {
	manifest, number, err := c.manifest(ctx, key)
	if err != nil {
		return ConfigRelease{}, err
	}
	for dataID := range manifest.Configs {
		if err := who.Operate(auth.Read, configResource(key.Sibling(dataID))); err != nil {
			return ConfigRelease{}, err
		}
	}
	found, err := c.store.Search(config.Filter{Namespace: key.Namespace, Group: key.Group}, func(k config.Key) bool {
		_, listed := manifest.Configs[k.DataID]
		return listed || number == 0 && who.Can(auth.Read, configResource(k))
	})
	if err != nil {
		return ConfigRelease{}, err
	}
	entries, err := c.withContent(found)
	release := ConfigRelease{Version: number, Files: []ConfigFile{}}
	for _, entry := range entries {
		release.Files = append(release.Files, ConfigFile{DataID: entry.DataID, Content: entry.Content})
		if manifest.Configs[entry.DataID].SHA256 == entry.SHA256 {
			delete(manifest.Configs, entry.DataID)
		}
	}
	release.Drifted = slices.Sorted(maps.Keys(manifest.Configs))
	return release, err
}
