package editor

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// The refusals of a release that would undo someone else's work.
var (
	errDrifted      = fault.Define(fault.Conflict, "release-drifted")
	errOtherRelease = fault.Define(fault.Conflict, "release-of-another")
)

// A lastRelease is the manifest that is served. It is zero if there is none.
type lastRelease struct {
	version config.Version
	members map[string]config.Digest
}

// pin checks the base of the next manifest, and makes this one its base: all
// that follows is worked out from it.
func (r lastRelease) pin(next *config.Change) error {
	current := &r.version
	if r.version.Number == 0 {
		current = nil
	}
	err := next.Check(current)
	next.IfNumber = &r.version.Number
	return err
}

// lackedBy returns the members for which there is no file, in order.
func (r lastRelease) lackedBy(files []File) []string {
	lacked := maps.Clone(r.members)
	for _, file := range files {
		delete(lacked, file.DataID)
	}
	return slices.Sorted(maps.Keys(lacked))
}

// nextSource keeps a repository's name when a release comes from a mere directory or the console.
func (r lastRelease) nextSource(source config.Source, takeOver bool) config.Source {
	if r.version.Source.SaysMore(source) && !takeOver {
		return r.version.Source
	}
	return cmp.Or(source, r.version.Source)
}

// checkSource refuses files that are not those from which the release was made.
// Where the sources do not tell, a prune is judged by what it has in common with the release.
func (r lastRelease) checkSource(key config.Key, source config.Source, req Release) error {
	before, lacked := r.version.Source, r.lackedBy(req.Files)
	kept, unchanged := len(r.members)-len(lacked), 0
	for _, f := range req.Files {
		if r.members[f.DataID].SHA256 == config.SHA256([]byte(f.Content)) {
			unchanged++
		}
	}
	elsewhere := before != "" && source != "" && before != source
	ways := message.New("release.ways-out")
	switch {
	case req.TakeOver || len(lacked) == 0 && unchanged == len(req.Files):
	case before.Comparable(source):
		if elsewhere {
			return errOtherRelease.With("release.other-source", key, before, source, ways)
		}
	case !req.Prune || len(lacked) == 0 || req.Base != nil: // Whoever names a base has seen the release.
	// One path proves little: every job in a container has the same. Nor does a name such as application.yaml.
	case kept == 0 || elsewhere && (kept < len(req.Files) || unchanged == 0):
		return errOtherRelease.With("release.other-files",
			key, config.NameSome(lacked), ways)
	}
	return nil
}

// alters reports whether a change makes a difference to the current version, which may be nil.
func alters(change config.Change, current *config.Version) bool {
	if change.Delete || current == nil {
		return change.Delete == (current != nil)
	}
	return current.SHA256 != config.SHA256(change.Content)
}

// takenFromOthers returns the configs of the group's other releases that a write
// deletes, or replaces without having had them. Unless takeOver is set, that is an error.
func (e *Editor) takenFromOthers(ctx context.Context, who auth.Principal, last lastRelease, w config.Write, takeOver bool) (taken []string, err error) {
	var touched []string
	for _, change := range w.Changes {
		_, ours := last.members[change.Key.DataID]
		if current := config.Main(e.Store.Lookup(change.Key)); current != nil && (change.Delete || !ours) && alters(change, current) {
			touched = append(touched, change.Key.DataID)
		}
	}
	if len(touched) == 0 {
		return nil, nil
	}
	own := w.Manifest.Key
	candidates := e.Store.Search(config.Filter{Namespace: own.Namespace, Group: own.Group, Types: []string{"json"}}, func(c *config.Config) bool { return c.Key != own })
	var refusal error
	err = e.Store.Manifests(ctx, candidates, func(other *config.Config, manifest config.Manifest) {
		theirs := slices.DeleteFunc(slices.Clone(touched), func(dataID string) bool { return manifest.Configs[dataID].SHA256 == "" })
		taken = append(taken, theirs...)
		name := message.New("release.unnamed")
		if who.Can(auth.Read, other.Resource()) {
			name = message.New("release.named", other.DataID)
		}
		if len(theirs) > 0 && !takeOver {
			refusal = errOtherRelease.With("release.shared", name, config.NameSome(theirs))
		}
	})
	return taken, cmp.Or(err, refusal)
}

// checkDrift refuses to undo what was done outside the last release, and
// binds the write to the versions by which it judged that.
func (e *Editor) checkDrift(last lastRelease, w *Draft, overwrite bool) error {
	var drifted []string
	var described []message.Message
	for i, change := range w.Changes {
		current := config.Main(e.Store.Lookup(change.Key))
		now := cmp.Or(current, &config.Version{})
		w.Changes[i].IfNumber = &now.Number
		digest, member := last.members[change.Key.DataID]
		changedSince := member && digest.SHA256 != now.SHA256 || !member && last.version.Number > 0 && now.ID > last.version.ID
		if !changedSince || !alters(change, current) {
			continue
		}
		how := message.New("release.was-deleted", change.Key.DataID)
		if current != nil {
			how = message.New("release.was-changed", change.Key.DataID, now.Number, now.AuthorName())
		}
		drifted, described = append(drifted, change.Key.DataID), append(described, how)
	}
	if len(drifted) > 0 && !overwrite {
		return errDrifted.With("release.would-undo", last.version.Number, config.NameSome(described))
	}
	w.Overwritten = slices.Compact(slices.Sorted(slices.Values(append(w.Overwritten, drifted...))))
	return nil
}
