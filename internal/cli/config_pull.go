package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/ops"
)

type configPullCmd struct {
	configDirectory
	Overwrite bool `help:"Replace files that differ from the server's configs."`
}

// pulledFiles has the content of each file by its path.
type pulledFiles map[string]string

func (c *configPullCmd) Run(ctx context.Context, t *terminal) error {
	if c.Tree {
		return c.pullTree(ctx, t)
	}
	name := c.manifest()
	release, err := do(ctx, &c.remote, ops.PullRelease, name)
	if err != nil {
		return err
	}
	if len(release.Files) == 0 {
		return fmt.Errorf("%s/%s has no config to pull", name.Namespace, name.Group)
	}
	files := pulledFiles{}
	for _, file := range release.Files {
		c.take(t, files, file.Content, file.DataID)
	}
	names, err := c.write(t, files)
	if err != nil {
		return err
	}
	for _, dataID := range release.Drifted {
		t.warnf("%s was changed or deleted since release %d", dataID, release.Version)
	}
	if c.JSON {
		t.json(map[string]any{"version": release.Version, "files": names})
	} else {
		t.printf("wrote %s to %s; apply them with --base %d", counted(len(names), "file"), c.Dir, release.Version)
	}
	return nil
}

func (c *configPullCmd) pullTree(ctx context.Context, t *terminal) error {
	tree, err := do(ctx, &c.remote, ops.PullTree, c.scope())
	if err != nil {
		return err
	}
	for _, warning := range tree.Warnings {
		t.warnf("%s", warning)
	}
	if len(tree.Files) == 0 {
		return errors.New("there is no config to pull that you may read")
	}
	files := pulledFiles{}
	for _, file := range tree.Files {
		c.take(t, files, file.Content, file.Namespace, file.Group, file.DataID)
	}
	names, err := c.write(t, files)
	switch {
	case err != nil:
	case c.JSON:
		t.json(map[string]any{"files": names})
	default:
		t.printf("wrote %s to %s", counted(len(names), "file"), c.Dir)
	}
	return err
}

// take adds a config to the files, unless apply would not read it back.
func (c *configPullCmd) take(t *terminal, files pulledFiles, content string, parts ...string) {
	name := strings.Join(parts, "/")
	if why := c.unfit(parts...); why != "" {
		t.warnf("leaving out %s: %s", name, why)
		return
	}
	files[name] = content
}

// write refuses, before anything is written, a pull that would lose text. It returns the files' paths.
func (c *configPullCmd) write(t *terminal, files pulledFiles) ([]string, error) {
	if err := os.MkdirAll(c.Dir, privateDirectory); err != nil {
		return nil, err
	}
	dir, err := os.OpenRoot(c.Dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	present, err := c.list(func(string, string) {})
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(files))
	if err := refuseTwins(slices.Concat(names, present)); err != nil {
		return nil, err
	}
	var stale []string
	for _, name := range names {
		differs, err := c.needsWriting(dir, name, files[name])
		if err != nil {
			return nil, err
		}
		if differs {
			stale = append(stale, name)
		}
	}
	for _, name := range stale {
		if err := dir.MkdirAll(path.Dir(name), privateDirectory); err != nil {
			return nil, err
		}
		if err := dir.WriteFile(name, []byte(files[name]), privateFile); err != nil {
			return nil, err
		}
	}
	for _, name := range present { // With them, apply would add to the release, or undo somebody's removal.
		if _, pulled := files[name]; !pulled {
			t.warnf("%s is not in the release, and apply would publish it", c.shown(name))
		}
	}
	return names, nil
}

// needsWriting reports whether a file is missing or differs, and fails if it must not be written.
func (c *configPullCmd) needsWriting(dir *os.Root, name, content string) (bool, error) {
	info, err := dir.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return false, err
	case !info.Mode().IsRegular():
		return false, fmt.Errorf("%s is in the way of a config, and is not a file", c.shown(name))
	default:
		if info.Size() == int64(len(content)) {
			if local, err := dir.ReadFile(name); err != nil || string(local) == content {
				return false, err
			}
		}
		if !c.Overwrite {
			return false, fmt.Errorf("%s differs from the server's config; --overwrite replaces it", c.shown(name))
		}
	}
	for part := name; c.Tree && part != "."; part = path.Dir(part) {
		if _, err := dir.Readlink(part); err == nil {
			return false, fmt.Errorf("%s is a link, so writing %s could change other configs too: edit its target, or remove the link", c.shown(part), name)
		}
	}
	return true, nil
}
