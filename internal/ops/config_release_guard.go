package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// The refusals of a release that would undo someone else's work.
var (
	ErrDrifted      = fault.Sentinel(fault.Conflict, "release-drifted", "a config was changed outside the release")
	ErrOtherRelease = fault.Sentinel(fault.Conflict, "release-of-another", "the configs belong to another release")
)

// namedInRefusal is how many configs or services a refusal names.
const namedInRefusal = 10

func someOf(names []string) string {
	text := strings.Join(names[:min(len(names), namedInRefusal)], ", ")
	if more := len(names) - namedInRefusal; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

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
func (r lastRelease) lackedBy(files []ConfigFile) []string {
	lacked := maps.Clone(r.members)
	for _, file := range files {
		delete(lacked, file.DataID)
	}
	return slices.Sorted(maps.Keys(lacked))
}

// nextSource keeps a repository's name when a release comes from a mere directory or the console.
func (r lastRelease) nextSource(req ReleaseConfigs) config.Source {
	if r.version.Source.SaysMore(req.Source) && !req.TakeOver {
		return r.version.Source
	}
	return cmp.Or(req.Source, r.version.Source)
}

// checkSource refuses files that are not those from which the release was made.
// Where the sources do not tell, a prune is judged by what it has in common with the release.
func (r lastRelease) checkSource(req ReleaseConfigs) error {
	before, lacked := r.version.Source, r.lackedBy(req.Files)
	kept, unchanged := len(r.members)-len(lacked), 0
	for _, f := range req.Files {
		if r.members[f.DataID].SHA256 == config.SHA256([]byte(f.Content)) {
			unchanged++
		}
	}
	elsewhere := before != "" && req.Source != "" && before != req.Source
	const ways = "give these files a manifest of their own with --manifest, or make the release theirs with --take-over"
	switch {
	case req.TakeOver || len(lacked) == 0 && unchanged == len(req.Files):
	case before.Comparable(req.Source):
		if elsewhere {
			return ErrOtherRelease.Withf("the release %s is applied from %s, and these files are from %s: %s", req.Manifest, before, req.Source, ways)
		}
	case !req.Prune || len(lacked) == 0 || req.Base != nil: // Whoever names a base has seen the release.
	// One path proves little: every job in a container has the same. Nor does a name such as application.yaml.
	case kept == 0 || elsewhere && (kept < len(req.Files) || unchanged == 0):
		return ErrOtherRelease.Withf("the release %s seems to be made from other files, and pruning would delete %s: %s; --source tells them apart from then on",
			req.Manifest, someOf(lacked), ways)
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
func (c *Configs) takenFromOthers(ctx context.Context, who auth.Principal, last lastRelease, w config.Write, takeOver bool) (taken []string, err error) {
	var touched []string
	for _, change := range w.Changes {
		_, ours := last.members[change.Key.DataID]
		if current := config.Main(c.store.Lookup(change.Key)); current != nil && (change.Delete || !ours) && alters(change, current) {
			touched = append(touched, change.Key.DataID)
		}
	}
	if len(touched) == 0 {
		return nil, nil
	}
	own := w.Manifest.Key
	candidates, err := c.store.Search(config.Filter{Namespace: own.Namespace, Group: own.Group, Types: []string{"json"}}, func(k config.Key) bool { return k != own })
	if err != nil {
		return nil, err
	}
	var refusal error
	err = c.store.Manifests(ctx, candidates, func(other *config.Config, manifest config.Manifest) {
		theirs := slices.DeleteFunc(slices.Clone(touched), func(dataID string) bool { return manifest.Configs[dataID].SHA256 == "" })
		taken = append(taken, theirs...)
		name := "another release"
		if who.Can(auth.Read, configResource(other.Key)) {
			name = "the release " + other.DataID
		}
		if len(theirs) > 0 && !takeOver {
			refusal = ErrOtherRelease.Withf("%s has %s too, which this one would replace or delete: --take-over does so all the same", name, someOf(theirs))
		}
	})
	return taken, cmp.Or(err, refusal)
}

// editRelease is edit for a release. It refuses to undo what was done outside the
// last one, and binds the write to the versions by which it judged that.
func (c *Configs) editRelease(ctx context.Context, who auth.Principal, caller auth.Caller, last lastRelease, w config.Write, e ConfigEdit) (ConfigOutcome, error) {
	var drifted, described []string
	for i, change := range w.Changes {
		current := config.Main(c.store.Lookup(change.Key))
		now := cmp.Or(current, &config.Version{})
		w.Changes[i].IfNumber = &now.Number
		digest, member := last.members[change.Key.DataID]
		changedSince := member && digest.SHA256 != now.SHA256 || !member && last.version.Number > 0 && now.ID > last.version.ID
		if !changedSince || !alters(change, current) {
			continue
		}
		how := "deleted"
		if current != nil {
			how = fmt.Sprintf("version %d, by %s", now.Number, cmp.Or(now.User, now.IP, "an unknown author"))
		}
		drifted, described = append(drifted, change.Key.DataID), append(described, change.Key.DataID+" ("+how+")")
	}
	if len(drifted) > 0 && !e.Overwrite {
		return ConfigOutcome{}, ErrDrifted.Withf("this would undo what was changed outside release %d: %s. Replace it with --overwrite, or take it into the files, as config pull does, and apply them",
			last.version.Number, someOf(described))
	}
	outcome, err := c.edit(ctx, who, caller, w, e)
	outcome.Overwritten = drifted
	return outcome, err
}
