package editor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/planner"
)

// File is one config of a release.
type File struct {
	DataID  string `json:"dataId"`
	Content string `json:"content"`
}

// Release publishes configs of one group together. Its Base is a version of the manifest.
type Release struct {
	Files     []File `json:"files" kong:"-"`
	NoCheck   bool   `json:"noCheck,omitempty" doc:"Do not check the syntax."`
	Prune     bool   `json:"prune,omitempty" doc:"Delete the configs that the last release had and this one lacks."`
	Overwrite bool   `json:"overwrite,omitempty" doc:"Replace configs that were changed outside the release."`
	TakeOver  bool   `json:"takeOver,omitempty" doc:"Go ahead although the release, or one of its configs, is another's."`
	Options
}

// Release writes the files that changed, and a manifest of them all under key, in one
// entry of the log. The source is where the files are kept, if that is known.
func (e *Editor) Release(ctx context.Context, who auth.Principal, key config.Key, source config.Source, req Release) (Outcome, error) {
	if err := e.admitRelease(ctx, who, key, req); err != nil {
		return Outcome{}, err
	}
	draft, err := e.draft(ctx, who, key, source, req)
	if err != nil {
		return Outcome{}, err
	}
	return e.submitRelease(ctx, who, draft, req.Options)
}

// A Draft is the write of a release that has passed its guards.
type Draft struct {
	config.Write
	// Remarks are warnings, such as of content that passed the syntax check and that some readers refuse.
	Remarks []message.Message
	// Overwritten are the configs whose change outside the release gives way to it.
	Overwritten []string
	// leavesBehind is set if a config of the last release has no file, and stays in service.
	leavesBehind bool
}

// Warnings are those of the draft's plan.
func (d Draft) Warnings() []message.Message {
	const oneByOne = 10
	warnings, named := slices.Clone(d.Remarks), min(len(d.Overwritten), oneByOne)
	for _, dataID := range d.Overwritten[:named] {
		warnings = append(warnings, message.New("plan.overwritten", d.Manifest.Key.DataID, dataID))
	}
	if more := len(d.Overwritten) - named; more > 0 {
		warnings = append(warnings, message.New("plan.overwritten-more", d.Manifest.Key.DataID, more))
	}
	return warnings
}

func (e *Editor) submitRelease(ctx context.Context, who auth.Principal, d Draft, o Options) (Outcome, error) {
	outcome, err := e.submit(ctx, who, d.Write, o, d.Warnings()...)
	outcome.Warnings, outcome.Overwritten = d.Remarks, d.Overwritten
	return outcome, err
}

func (e *Editor) admitRelease(ctx context.Context, who auth.Principal, key config.Key, req Release) error {
	if len(req.Files) == 0 {
		return fault.New(fault.Invalid, "release.no-file")
	}
	return e.Namespaces.Require(ctx, who, key.Namespace)
}

// draft is Release up to the point at which it is planned.
func (e *Editor) draft(ctx context.Context, who auth.Principal, key config.Key, source config.Source, req Release) (Draft, error) {
	last, err := e.manifest(key)
	if err != nil {
		return Draft{}, err
	}
	w := config.Write{Manifest: &config.Change{Key: key, IfNumber: req.Base, Source: last.nextSource(source, req.TakeOver)}}
	for _, file := range req.Files {
		w.Changes = append(w.Changes, config.Change{Key: key.Sibling(file.DataID), Content: []byte(file.Content), Keep: config.KeepAll})
	}
	warnings, err := e.checkFiles(who, w, req.NoCheck)
	if err != nil {
		return Draft{}, err
	}
	leavesBehind := false
	for _, dataID := range last.lackedBy(req.Files) {
		if req.Prune {
			w.Changes = append(w.Changes, config.Change{Key: key.Sibling(dataID), Delete: true})
		} else if config.Main(e.Store.Lookup(key.Sibling(dataID))) != nil {
			leavesBehind = true
		}
	}
	moved := last.pin(w.Manifest)
	if err := cmp.Or(e.authoriseRelease(who, w), moved, last.checkSource(key, source, req)); err != nil {
		return Draft{}, planner.Stale(req.Review, err)
	}
	taken, err := e.takenFromOthers(ctx, who, last, w, req.TakeOver)
	if err != nil {
		return Draft{}, err
	}
	draft := Draft{Write: w, Remarks: warnings, Overwritten: taken, leavesBehind: leavesBehind}
	err = e.checkDrift(last, &draft, req.Overwrite)
	return draft, planner.Stale(req.Review, err)
}

// authoriseRelease takes the right to secret configs too, since a release tells which of its files differ.
func (e *Editor) authoriseRelease(who auth.Principal, w config.Write) error {
	if err := config.Authorise(who, auth.Write, w.Keys()...); err != nil {
		return err
	}
	return e.Store.RequireSecret(who, w.Keys()...)
}

// checkFiles checks the syntax only of what changes, so that a config which an
// SDK published as it is does not block every release.
func (e *Editor) checkFiles(who auth.Principal, w config.Write, noCheck bool) (warnings []message.Message, err error) {
	if err := e.authoriseRelease(who, w); err != nil {
		return nil, err
	}
	if err := e.Store.Limits().ValidateWrite(w); err != nil {
		return nil, err
	}
	for _, change := range w.Changes {
		current := config.Main(e.Store.Lookup(change.Key))
		found, err := e.check(change, noCheck || current != nil && current.SHA256 == config.SHA256(change.Content))
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, found...)
	}
	return warnings, nil
}

var errNoManifest = fault.Define(fault.Conflict, "no-manifest")

// manifest returns the release that is in place. Its caller has synced, once for all groups of a tree.
func (e *Editor) manifest(key config.Key) (lastRelease, error) {
	doc, err := e.Store.Read(key, config.Main)
	if errors.Is(err, config.ErrNotFound) {
		return lastRelease{}, nil
	}
	if err != nil {
		return lastRelease{}, err
	}
	manifest, ok := config.ParseManifest(doc.Content)
	if !ok {
		return lastRelease{version: doc.Version}, errNoManifest.With("release.name-taken", key)
	}
	return lastRelease{version: doc.Version, members: manifest.Configs}, nil
}

// Pulled is the configs of a release as they are served now.
type Pulled struct {
	// Version is that of the manifest. It is 0 if there is none yet, and Files
	// are then all configs of the group that the caller may read.
	Version int    `json:"version"`
	Files   []File `json:"files"`
	// Drifted were changed or deleted since the manifest was written.
	Drifted []string `json:"drifted,omitempty"`
}

// pullAttempts bounds how often a pull starts again because a release came.
const pullAttempts = 5

// Pull returns the configs of the release with that manifest, never a mix of two.
func (e *Editor) Pull(ctx context.Context, who auth.Principal, key config.Key) (Pulled, error) {
	for range pullAttempts {
		if err := e.Store.RequireSync(ctx); err != nil {
			return Pulled{}, err
		}
		release, err := e.pull(who, key)
		if err != nil {
			return release, err
		}
		if last, err := e.manifest(key); err != nil || last.version.Number == release.Version {
			return release, err
		}
	}
	return Pulled{}, fault.New(fault.Conflict, "release.keeps-changing", key)
}

func (e *Editor) pull(who auth.Principal, key config.Key) (Pulled, error) {
	last, err := e.manifest(key)
	if err := cmp.Or(last.version.Require(who), err); err != nil {
		return Pulled{}, err
	}
	for dataID := range last.members {
		if err := cmp.Or(who.Operate(auth.Read, key.Sibling(dataID).Resource()), e.Store.RequireSecret(who, key.Sibling(dataID))); err != nil {
			return Pulled{}, err
		}
	}
	found := e.Store.Search(config.Filter{Namespace: key.Namespace, Group: key.Group}, func(c *config.Config) bool {
		_, listed := last.members[c.DataID]
		return (listed || last.version.Number == 0) && config.ReadableBy(who)(c)
	})
	entries, err := e.Store.Entries(found)
	release := Pulled{Version: last.version.Number, Files: []File{}}
	for _, entry := range entries {
		release.Files = append(release.Files, File{DataID: entry.DataID, Content: entry.Content})
		if last.members[entry.DataID].SHA256 == entry.SHA256 {
			delete(last.members, entry.DataID)
		}
	}
	release.Drifted = slices.Sorted(maps.Keys(last.members))
	return release, err
}
