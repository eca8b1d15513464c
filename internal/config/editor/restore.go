package editor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// Restore asks for an earlier version to be written again as a new one.
type Restore struct {
	Version   int  `json:"version,omitempty" minimum:"0" arg:"" optional:"" doc:"Version from the history. May be left out for a deleted config."`
	Overwrite bool `json:"overwrite,omitempty" doc:"For a release: replace configs that were changed outside it."`
	Options
}

// Restore brings back a version's content and metadata. Restoring a manifest
// restores its whole release. It never deletes.
func (e *Editor) Restore(ctx context.Context, who auth.Principal, key config.Key, req Restore) (Outcome, error) {
	e.Store.Sync(ctx)
	if req.Version == 0 && config.Main(e.Store.Lookup(key)) != nil {
		return Outcome{}, fault.New(fault.Invalid, "config.name-version", key)
	}
	old, err := e.Store.Find(key, func(v config.Version) bool {
		return v.Number == req.Version || req.Version == 0 && v.Gray == "" && v.Op != config.Deleted
	})
	if err != nil {
		return Outcome{}, err
	}
	if old.Op == config.Deleted {
		return Outcome{}, fault.New(fault.Invalid, "config.version-is-deletion", old.Number, key)
	}
	req.Message = cmp.Or(req.Message, fmt.Sprintf("restore version %d", old.Number))
	if manifest, ok := config.ParseManifest(old.Content); ok {
		return e.restoreRelease(ctx, who, key, req, manifest)
	}
	w := config.Write{Changes: []config.Change{{Key: key, Content: []byte(old.Content), Meta: old.Meta, IfNumber: req.Base}}}
	return e.submit(ctx, who, w, req.Options)
}

// restoreRelease writes the configs of an earlier manifest again.
func (e *Editor) restoreRelease(ctx context.Context, who auth.Principal, key config.Key, req Restore, old config.Manifest) (Outcome, error) {
	last, err := e.manifest(ctx, key)
	if err != nil && !errors.Is(err, errNoManifest) { // A manifest that someone overwrote can be restored too.
		return Outcome{}, err
	}
	w := config.Write{Manifest: &config.Change{Key: key, IfNumber: req.Base, Source: last.version.Source}}
	if w.Changes, err = e.releaseAsOf(who, key, old); err != nil {
		return Outcome{}, err
	}
	if err := last.pin(w.Manifest); err != nil {
		return Outcome{}, err
	}
	return e.submitRelease(ctx, who, last, w, req.Options, req.Overwrite)
}

// releaseAsOf finds in the history the configs that a manifest lists.
func (e *Editor) releaseAsOf(who auth.Principal, key config.Key, manifest config.Manifest) (changes []config.Change, err error) {
	size := 0
	for _, dataID := range slices.Sorted(maps.Keys(manifest.Configs)) {
		member := key.Sibling(dataID)
		if err := config.Authorise(who, auth.Write, member); err != nil {
			return nil, err
		}
		doc, err := e.Store.Find(member, func(v config.Version) bool {
			return v.Op != config.Deleted && v.SHA256 == manifest.Configs[dataID].SHA256
		})
		if errors.Is(err, config.ErrNoVersion) {
			return nil, config.ErrNoVersion.With("release.member-gone", dataID, manifest.Version)
		}
		if err != nil {
			return nil, err
		}
		size += doc.Size
		if err := e.Store.Limits().CheckBatch(len(changes)+1, size); err != nil {
			return nil, err
		}
		changes = append(changes, config.Change{Key: member, Content: []byte(doc.Content), Meta: doc.Meta})
	}
	return changes, nil
}
