package console

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (c *call) releases() error {
	releases, err := do(c, ops.ListReleases, ops.None{})
	rollouts, unread := c.activeRollouts()
	return c.page(cmp.Or(err, unread), "releases", c.t("nav.releases"), view{"Releases": pageOf(c, "page", releases), "Rollouts": pageOf(c, "rollouts", rollouts)})
}

func (c *call) release() error {
	key := c.configKey()
	entry, err := c.current(key)
	if err != nil {
		return err
	}
	manifest, ok := config.ParseManifest(entry.Content)
	if !ok {
		return c.errorf(fault.NotFound, "error.no-release", key)
	}
	served, err := do(c, ops.PullRelease, ops.NameConfig(key))
	whole := !errors.Is(err, auth.ErrNoRight) // Who may not read every member sees only what the manifest says.
	return c.page(unless(auth.ErrNoRight, err), "release", key.DataID, view{
		"Key": key, "Entry": entry, "Members": pageOf(c, "page", slices.Sorted(maps.Keys(manifest.Configs))), "Drifted": served.Drifted,
		"Staged": entry.Config.Gray(config.Staged), "Whole": whole, "MayChange": whole && c.may.Change(key),
	})
}

// publishRelease makes a release of uploaded files, and of the configs that are
// served now unless the files are to replace them.
func (c *call) publishRelease() error {
	key := c.configKey()
	if err := c.needChange(key.Resource()); err != nil {
		return err
	}
	uploaded, err := c.uploads("files")
	if err != nil {
		return err
	}
	served, err := do(c, ops.PullRelease, ops.NameConfig(key))
	if err != nil {
		return err
	}
	current, err := c.current(key)
	if err != nil {
		return err
	}
	// What is overwritten or taken over is in the plan, and the review asks about it.
	req := editor.Release{Files: uploaded, Prune: c.param("rest") == "delete", Overwrite: true, TakeOver: true}
	for _, file := range served.Files {
		if c.param("rest") == "keep" && !slices.ContainsFunc(uploaded, func(f editor.File) bool { return f.DataID == file.DataID }) {
			req.Files = append(req.Files, file)
		}
	}
	slices.SortFunc(req.Files, func(a, b editor.File) int { return cmp.Compare(a.DataID, b.DataID) })
	r := &review{Conflict: c.conflictWith(current.Version), Back: c.link("/releases")}
	return c.publishReviewed(r, key, served.Version, func(edit editor.Options) (editor.Outcome, error) {
		req.Options = edit
		return do(c, ops.PutRelease, ops.ReleaseRequest{ConfigName: ops.NameConfig(key), Body: req})
	})
}
