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
	"github.com/rollcall-registry/rollcall/internal/config/planner"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// Restore asks for an earlier version to be written again as a new one.
type Restore struct {
	Version   int  `json:"version,omitempty" minimum:"0" arg:"" optional:"" doc:"Version from the history. May be left out for a deleted config."`
	Overwrite bool `json:"overwrite,omitempty" doc:"For a release: replace configs that were changed outside it."`
	Prune     bool `json:"prune,omitempty" doc:"For a release: delete the configs that were added to it since."`
	Options
}

// Restore brings back a version's content, and the attributes that it had; those that it lacked
// stay. For a deletion it brings back what was deleted. Restoring a manifest restores its whole release.
func (e *Editor) Restore(ctx context.Context, who auth.Principal, key config.Key, req Restore) (Outcome, error) {
	e.Store.Sync(ctx)
	if req.Version == 0 && config.Main(e.Store.Lookup(key)) != nil {
		if req.Plan != "" {
			return Outcome{}, plan.ErrStale
		}
		return Outcome{}, fault.New(fault.Invalid, "config.name-version", key)
	}
	old, err := e.Store.Find(key, func(v config.Version) bool {
		return v.Number == req.Version || req.Version == 0 && v.Gray == "" && v.Op != config.Deleted
	})
	if deletion := old; err == nil && old.Op == config.Deleted {
		old, err = e.Store.Find(key, func(v config.Version) bool { return v.ID == deletion.Replaced && v.Gray == "" })
		if errors.Is(err, config.ErrNoVersion) {
			err = fault.New(fault.Invalid, "config.version-is-deletion", deletion.Number, key)
		}
	}
	if err := cmp.Or(err, old.Require(who)); err != nil {
		return Outcome{}, err
	}
	req.Message = cmp.Or(req.Message, fmt.Sprintf("restore version %d", old.Number))
	if manifest, ok := config.ParseManifest(old.Content); ok {
		return e.restoreRelease(ctx, who, key, req, manifest)
	}
	w := config.Write{Changes: []config.Change{{Key: key, Content: []byte(old.Content), Meta: old.Meta, Keep: config.KeepAll, IfNumber: req.Base}}}
	return e.submit(ctx, who, w, req.Options)
}

// restoreRelease writes the configs of an earlier manifest again.
func (e *Editor) restoreRelease(ctx context.Context, who auth.Principal, key config.Key, req Restore, old config.Manifest) (Outcome, error) {
	last, err := e.manifest(key)
	if err != nil && !errors.Is(err, errNoManifest) { // A manifest that someone overwrote can be restored too.
		return Outcome{}, err
	}
	w := config.Write{Manifest: &config.Change{Key: key, IfNumber: req.Base, Source: last.version.Source}}
	if w.Changes, err = e.releaseAsOf(who, key, old); err != nil {
		return Outcome{}, err
	}
	for _, dataID := range slices.Sorted(maps.Keys(last.members)) {
		if _, listed := old.Configs[dataID]; !listed && req.Prune {
			w.Changes = append(w.Changes, config.Change{Key: key.Sibling(dataID), Delete: true})
		}
	}
	draft := Draft{Write: w}
	if err := cmp.Or(e.authoriseRelease(who, w), config.AuthoriseMarks(who, w), last.pin(w.Manifest)); err != nil {
		return Outcome{}, planner.Stale(req.Review, err)
	}
	if req.Prune { // What another release has too is not this one's to delete.
		pruned := config.Write{Manifest: w.Manifest, Changes: w.Changes[len(old.Configs):]}
		if _, err := e.takenFromOthers(ctx, who, last, pruned, false); err != nil {
			return Outcome{}, err
		}
	}
	if err := e.checkDrift(last, &draft, req.Overwrite); err != nil {
		return Outcome{}, planner.Stale(req.Review, err)
	}
	return e.submitRelease(ctx, who, draft, req.Options)
}

// asListed returns the version of a config that a manifest lists. It is zero if that lists none.
// Anyone who may write can make up a manifest, so a version that is secret from the caller is not found.
func (e *Editor) asListed(who auth.Principal, member config.Key, manifest config.Manifest) (config.Document, error) {
	digest, listed := manifest.Configs[member.DataID]
	if !listed {
		return config.Document{}, nil
	}
	return e.Store.Find(member, func(v config.Version) bool {
		return v.Op != config.Deleted && v.SHA256 == digest.SHA256 && (!v.Secret || config.Reveals(who, &v))
	})
}

// releaseAsOf finds in the history the configs that a manifest lists.
func (e *Editor) releaseAsOf(who auth.Principal, key config.Key, manifest config.Manifest) (changes []config.Change, err error) {
	size := 0
	for _, dataID := range slices.Sorted(maps.Keys(manifest.Configs)) {
		member := key.Sibling(dataID)
		if err := config.Authorise(who, auth.Write, member); err != nil {
			return nil, err
		}
		doc, err := e.asListed(who, member, manifest)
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
		changes = append(changes, config.Change{Key: member, Content: []byte(doc.Content), Meta: doc.Meta, Keep: config.KeepAll})
	}
	return changes, nil
}
