package editor

import (
	"context"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
)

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
		release, err := e.pull(ctx, who, key)
		if err != nil {
			return release, err
		}
		if last, err := e.manifest(ctx, key); err != nil || last.version.Number == release.Version {
			return release, err
		}
	}
	return Pulled{}, fault.New(fault.Conflict, "release.keeps-changing", key)
}

func (e *Editor) pull(ctx context.Context, who auth.Principal, key config.Key) (Pulled, error) {
	last, err := e.manifest(ctx, key)
	if err != nil {
		return Pulled{}, err
	}
	for dataID := range last.members {
		if err := who.Operate(auth.Read, key.Sibling(dataID).Resource()); err != nil {
			return Pulled{}, err
		}
	}
	found := e.Store.Search(config.Filter{Namespace: key.Namespace, Group: key.Group}, func(k config.Key) bool {
		_, listed := last.members[k.DataID]
		return listed || last.version.Number == 0 && who.Can(auth.Read, k.Resource())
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
