package editor

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/planner"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// TreeScope says which releases a tree stands for.
type TreeScope struct {
	Namespace string `query:"namespace" doc:"Only this namespace."`
	Group     string `query:"group" doc:"Only this group."`
	Manifest  string `query:"manifest" default:"manifest.json" doc:"dataId of each group's manifest."`
}

func (s TreeScope) has(key config.Key) bool {
	return browse.AnyOr(s.Namespace, key.Namespace) && browse.AnyOr(s.Group, key.Group)
}

// TreeFile is one config of a tree.
type TreeFile struct {
	config.Key
	Content string `json:"content"`
}

// Tree publishes configs of several namespaces and groups together, each group as a release.
type Tree struct {
	Files     []TreeFile `json:"files"`
	NoCheck   bool       `json:"noCheck,omitempty" doc:"Do not check the syntax."`
	Prune     bool       `json:"prune,omitempty" doc:"Delete the configs that this tree's releases had, and that have no file now."`
	Overwrite bool       `json:"overwrite,omitempty" doc:"Replace configs that were changed outside their release."`
	TakeOver  bool       `json:"takeOver,omitempty" doc:"Go ahead although a release, or one of its configs, is another's."`
	Message   string     `json:"message,omitempty" doc:"Why, for the history."`
	plan.Review
}

// A drafter is Editor.draft, or what stands in for it.
type drafter func(context.Context, auth.Principal, config.Key, config.Source, Release) (Draft, error)

// ApplyTree writes the releases of all groups in one entry of the log. The source is that of the tree's root.
func (e *Editor) ApplyTree(ctx context.Context, who auth.Principal, scope TreeScope, source config.Source, req Tree) (*plan.Plan, error) {
	whole, err := e.draftTree(ctx, who, scope, source, req, e.draft)
	if err != nil {
		return nil, err
	}
	_, p, err := e.Commit(ctx, who, whole.Write, req.Review, whole.Warnings()...)
	return p, beyondLimits(err)
}

// draftTree joins the drafts of all groups. The result has its manifests among its changes.
func (e *Editor) draftTree(ctx context.Context, who auth.Principal, scope TreeScope, source config.Source, req Tree, draft drafter) (whole Draft, err error) {
	groups, err := e.groupsOf(ctx, who, scope, slices.DeleteFunc(slices.Clone(req.Files), func(f TreeFile) bool { return !scope.has(f.Key) }))
	if err != nil {
		return whole, err
	}
	whole.By.Message = req.Message
	namespaces := map[string]bool{}
	for key := range groups {
		namespaces[key.Namespace] = true
	}
	// Git keeps no empty folder, so a group whose last file was removed is known only by its source.
	// All branches share that, so a namespace without any file may well be another branch's.
	for _, c := range e.Store.All() {
		if c.DataID != scope.Manifest || !scope.has(c.Key) || !namespaces[c.Namespace] || groups[c.Key] != nil || c.Main == nil ||
			source == "" || c.Main.Source != source.Below(c.Key) || !who.Can(auth.Read, c.Resource()) {
			continue
		}
		if req.Prune {
			groups[c.Key] = nil
		} else {
			whole.Remarks, whole.leavesBehind = append(whole.Remarks, message.New("tree.group-gone", c.Namespace+"/"+c.Group)), true
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(groups), config.Key.Compare) {
		d, err := draft(ctx, who, key, source.Below(key), Release{
			Files: groups[key], NoCheck: req.NoCheck, Prune: req.Prune, Overwrite: req.Overwrite, TakeOver: req.TakeOver, Options: Options{Review: req.Review},
		})
		if err != nil {
			return whole, inGroup(key, err)
		}
		changes, err := e.Store.Flatten(d.Write)
		if err != nil {
			return whole, inGroup(key, planner.Stale(req.Review, err))
		}
		whole.Changes, whole.leavesBehind = append(whole.Changes, changes...), whole.leavesBehind || d.leavesBehind
		for _, warning := range d.Warnings() {
			whole.Remarks = append(whole.Remarks, message.New("tree.in-group", key.Namespace+"/"+key.Group, warning))
		}
	}
	return whole, nil
}

// inGroup says which group an error is about, since dataIds repeat in a tree.
func inGroup(key config.Key, err error) error {
	return fault.From(err).With("tree.in-group", key.Namespace+"/"+key.Group, fault.From(err))
}

// beyondLimits adds the way out to the error of a batch that is too large.
func beyondLimits(err error) error {
	if fault.KindOf(err) != fault.TooLarge {
		return err
	}
	return fault.From(err).With("tree.too-large", fault.From(err))
}

// groupsOf returns the files of each group by the key of its manifest.
func (e *Editor) groupsOf(ctx context.Context, who auth.Principal, scope TreeScope, files []TreeFile) (map[config.Key][]File, error) {
	if len(files) == 0 {
		return nil, fault.New(fault.Invalid, "release.no-file")
	}
	groups, known, size := map[config.Key][]File{}, map[string]bool{}, 0
	for i, file := range files {
		size += len(file.Content)
		if err := e.Store.Limits().CheckBatch(i+1, size); err != nil {
			return nil, beyondLimits(err)
		}
		key := file.Sibling(scope.Manifest)
		err := config.Authorise(who, auth.Write, key)
		if err == nil && !known[key.Namespace] {
			err = e.Namespaces.Require(ctx, who, key.Namespace)
		}
		if err != nil {
			return nil, inGroup(key, err)
		}
		groups[key], known[key.Namespace] = append(groups[key], File{DataID: file.DataID, Content: file.Content}), true
	}
	return groups, nil
}

// PulledTree is the configs that a tree's files stand for.
type PulledTree struct {
	Files    []TreeFile        `json:"files"`
	Warnings []message.Message `json:"warnings,omitempty"`
}

// PullTree returns the configs in scope that the caller may read, as of one moment.
func (e *Editor) PullTree(ctx context.Context, who auth.Principal, scope TreeScope) (tree PulledTree, err error) {
	if err := e.Store.RequireSync(ctx); err != nil {
		return tree, err
	}
	if scope.Namespace != "" {
		if _, err := e.Namespaces.Get(ctx, who, scope.Namespace, false); err != nil {
			return tree, err
		}
	}
	configs, foreign, err := e.inTree(ctx, who, scope)
	if err != nil {
		return tree, err
	}
	if len(foreign) > 0 {
		tree.Warnings = append(tree.Warnings, message.New("tree.of-other-releases", config.NameSome(foreign)))
	}
	secret := slices.DeleteFunc(e.Store.All(), func(c *config.Config) bool { return !scope.has(c.Key) || !isSecretFrom(who, c) })
	tree.Files, tree.Warnings = []TreeFile{}, append(tree.Warnings, leftOut(secret)...)
	size := 0
	for c := range timeslice.Values(configs, 1) {
		size += c.Main.Size
		if err := e.Store.Limits().CheckBatch(len(tree.Files)+1, size); err != nil {
			return PulledTree{}, beyondLimits(err)
		}
		doc, err := e.Store.Read(c.Key, func(*config.Config) *config.Version { return c.Main })
		if err != nil || doc.Content == "" { // The history has lost that version since.
			return PulledTree{}, cmp.Or[error](err, fault.New(fault.Conflict, "release.keeps-changing", c.Key))
		}
		tree.Files = append(tree.Files, TreeFile{Key: c.Key, Content: doc.Content})
	}
	return tree, nil
}

// inTree returns the readable configs in scope but for manifests. Those that only a
// release with another manifest has are not a tree's to change, and are named as foreign.
func (e *Editor) inTree(ctx context.Context, who auth.Principal, scope TreeScope) (configs []*config.Config, foreign []string, err error) {
	configs = slices.DeleteFunc(e.Store.All(), func(c *config.Config) bool {
		return c.Main == nil || !scope.has(c.Key) || !config.ReadableBy(who)(c)
	})
	manifests, ours, theirs := map[config.Key]bool{}, map[config.Key]bool{}, map[config.Key]bool{}
	candidates := slices.DeleteFunc(slices.Clone(configs), func(c *config.Config) bool { return c.Main.Type != "json" })
	err = e.Store.Manifests(ctx, candidates, func(c *config.Config, manifest config.Manifest) {
		members := theirs
		if c.DataID == scope.Manifest {
			members = ours
		}
		manifests[c.Key] = true
		for dataID := range manifest.Configs {
			members[c.Sibling(dataID)] = true
		}
	})
	configs = slices.DeleteFunc(configs, func(c *config.Config) bool {
		if theirs[c.Key] && !ours[c.Key] {
			foreign = append(foreign, c.String())
			return true
		}
		return manifests[c.Key]
	})
	return configs, foreign, err
}
