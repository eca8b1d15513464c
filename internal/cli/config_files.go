package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// Configs may hold secrets, so what these commands create is private.
const (
	privateFile      = 0o600
	privateDirectory = 0o700
)

// releaseDirectory has the arguments of apply and pull.
type releaseDirectory struct {
	Dir      string `arg:"" help:"Directory with one file for each config, named by its dataId."`
	Manifest string `default:"manifest.json" help:"dataId of the manifest, which names the release."`
	ops.Scope
	remote
}

func (c *releaseDirectory) manifest() ops.ConfigName {
	return ops.ConfigName{Scope: c.Scope, DataID: c.Manifest}
}

// unfit says why apply does not take a file of that name, or returns "".
func (c *releaseDirectory) unfit(name string) string {
	switch {
	case strings.HasPrefix(name, ".") || archive.IsSystemFile(name):
		return "it is hidden"
	case name == c.Manifest:
		return "the server writes the manifest"
	}
	return ""
}

type configApplyCmd struct {
	releaseDirectory
	editor.Release
	Source  string     `placeholder:"NAME" help:"Where the files are kept (default: the Git repository and the folder in it, else the directory's path)."`
	Staging stageFlags `embed:""`
}

func (c *configApplyCmd) Run(ctx context.Context, t *terminal) error {
	files, err := c.read(t)
	if err != nil {
		return err
	}
	c.Files, c.Stage = files, c.Staging.stage()
	source := cmp.Or(config.Source(c.Source), sourceOf(ctx, c.Dir))
	return show(ctx, t, &c.remote, ops.PutRelease, ops.ReleaseRequest{ConfigName: c.manifest(), Source: source, Body: c.Release}, t.printOutcome)
}

func (c *configApplyCmd) read(t *terminal) (files []editor.File, err error) {
	entries, err := os.ReadDir(c.Dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if why := c.unfit(entry.Name()); why != "" {
			t.warnf("leaving out %s: %s", entry.Name(), why)
			continue
		}
		path := filepath.Join(c.Dir, entry.Name())
		info, err := os.Stat(path) // It follows links, of which a mounted ConfigMap consists.
		if err != nil {
			return nil, err
		}
		if !info.Mode().IsRegular() {
			t.warnf("leaving out %s: it is not a file", entry.Name())
			continue
		}
		content, err := readText(t, path)
		if err != nil {
			return nil, err
		}
		files = append(files, editor.File{DataID: entry.Name(), Content: content})
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s has no file to publish", c.Dir)
	}
	return files, nil
}

type configPullCmd struct {
	releaseDirectory
	Overwrite bool `help:"Replace files that differ from the server's configs."`
}

func (c *configPullCmd) Run(ctx context.Context, t *terminal) error {
	release, err := do(ctx, &c.remote, ops.PullRelease, c.manifest())
	if err != nil {
		return err
	}
	if len(release.Files) == 0 {
		return fmt.Errorf("%s/%s has no config to pull", c.Namespace, c.Group)
	}
	if err := os.MkdirAll(c.Dir, privateDirectory); err != nil {
		return err
	}
	dir, err := os.OpenRoot(c.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := c.check(dir.FS(), release.Files); err != nil {
		return err
	}
	var names []string
	for _, file := range release.Files {
		if why := c.unfit(file.DataID); why != "" {
			t.warnf("leaving out %s: %s", file.DataID, why)
			continue
		}
		if err := dir.WriteFile(file.DataID, []byte(file.Content), privateFile); err != nil {
			return err
		}
		names = append(names, file.DataID)
	}
	if err := c.warnOfExtraFiles(t, names); err != nil {
		return err
	}
	for _, dataID := range release.Drifted {
		t.warnf("%s was changed or deleted since release %d", dataID, release.Version)
	}
	if c.JSON {
		t.json(map[string]any{"version": release.Version, "files": names})
	} else {
		t.printf("wrote %d files to %s; apply them with --base %d", len(names), c.Dir, release.Version)
	}
	return nil
}

// warnOfExtraFiles names the files with which apply would add to the release, or
// undo somebody's removal.
func (c *configPullCmd) warnOfExtraFiles(t *terminal, pulled []string) error {
	entries, err := os.ReadDir(c.Dir)
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && c.unfit(name) == "" && !slices.Contains(pulled, name) {
			t.warnf("%s is not in the release, and apply would publish it", filepath.Join(c.Dir, name))
		}
	}
	return err
}

// check refuses, before anything is written, a pull that would lose text.
func (c *configPullCmd) check(dir fs.FS, files []editor.File) error {
	folded := map[string]string{}
	for _, file := range files {
		if twin, seen := folded[strings.ToLower(file.DataID)]; seen {
			return fmt.Errorf("%s and %s would be one file on macOS and Windows", twin, file.DataID)
		}
		folded[strings.ToLower(file.DataID)] = file.DataID
		if local, err := fs.ReadFile(dir, file.DataID); err == nil && !c.Overwrite && string(local) != file.Content {
			return fmt.Errorf("%s differs from the server's config; --overwrite replaces it", filepath.Join(c.Dir, file.DataID))
		}
	}
	return nil
}

type configExportCmd struct {
	File    string `arg:"" help:"Zip archive to write."`
	Pattern string `arg:"" optional:"" help:"Only dataIds like this, in which * is any text."`
	someConfigs
}

func (c *configExportCmd) Run(ctx context.Context, t *terminal) error {
	list, err := do(ctx, &c.remote, ops.ListConfigs, ops.ConfigListing{ConfigSelection: c.selection(c.Pattern), Limit: 1})
	if err != nil {
		return err
	}
	if list.Total == 0 {
		return fmt.Errorf("no config matches in %s/%s; --group '*' looks in all groups", c.Namespace, c.Group)
	}
	body, err := open(ctx, &c.remote, ops.ExportConfigs, c.selection(c.Pattern))
	if err != nil {
		return err
	}
	defer body.Close()
	zipped, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	if err := os.WriteFile(c.File, zipped, privateFile); err != nil {
		return err
	}
	held, err := archive.Read(zipped, c.Namespace, config.Limits{ContentBytes: longestInput, BatchBytes: longestInput, BatchConfigs: 1 << 20})
	if err != nil {
		return err
	}
	if c.JSON {
		t.json(map[string]any{"configs": len(held.Changes), "lost": append([]archive.Ignored{}, held.Lost...)})
		return nil
	}
	t.printf("wrote %d configs of %s/%s to %s", len(held.Changes), c.Namespace, c.Group, c.File)
	for _, entry := range held.Lost {
		t.warnf("%s: %s", entry.Name, entry.Reason)
	}
	return nil
}

type configImportCmd struct {
	File string `arg:"" help:"Zip archive that Rollcall or Nacos exported, or - for standard input."`
	editor.Transfer
	remote
}

func (c *configImportCmd) Run(ctx context.Context, t *terminal) error {
	zipped, err := readInput(t, c.File)
	if err != nil {
		return err
	}
	done, err := report(ctx, t, &c.remote, ops.ImportConfigs, ops.ConfigImport{Transfer: c.Transfer, RawBody: zipped}, func(done editor.Transferred) {
		if c.DryRun {
			t.printDryRun(done.Plan)
			return
		}
		list := func(what string, keys []config.Key) {
			for _, key := range keys {
				t.printf("%-8s %s/%s", what, key.Group, key.DataID)
			}
		}
		list("imported", done.Written)
		list("same", done.Unchanged)
		list("skipped", done.Skipped)
		list("exists", done.Conflicts)
		for _, entry := range done.Ignored {
			t.printf("ignored  %s: %s", entry.Name, entry.Reason)
		}
		for _, entry := range done.Lost {
			t.printf("note     %s: %s", entry.Name, entry.Reason)
		}
	})
	if err == nil && len(done.Conflicts) > 0 {
		return fmt.Errorf("nothing was imported, since %d of the configs exist and differ; see --policy", len(done.Conflicts))
	}
	return err
}

// sourceOf names a directory by its Git repository and its place in it, so that
// every checkout has the same name. Without Git, it is the path.
func sourceOf(ctx context.Context, dir string) config.Source {
	git := func(args ...string) string {
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Dir = dir
		out, _ := cmd.Output() // A failure prints nothing here.
		return strings.TrimSpace(string(out))
	}
	folder := git("rev-parse", "--show-prefix")
	if repository := repositoryName(git("config", "--local", "--get", "remote.origin.url")); repository != "" {
		return config.Source(path.Join(repository, folder))
	}
	if git("rev-parse", "--is-shallow-repository") == "false" { // A shallow clone lacks the first commit.
		if first := git("rev-list", "--first-parent", "--max-parents=0", "HEAD"); first != "" {
			return config.CommitSource(path.Join(first, folder))
		}
	}
	if absolute, err := filepath.Abs(dir); err == nil {
		return config.DirectorySource(absolute)
	}
	return ""
}

// repositoryName is what the SSH and the HTTPS address of a repository have in
// common. It never holds credentials, and is "" for a remote on this machine.
func repositoryName(remote string) string {
	if host, rest, short := strings.Cut(remote, ":"); short && !strings.HasPrefix(rest, "//") {
		remote = "ssh://" + host + "/" + rest
	}
	u, err := url.Parse(remote)
	if err != nil || u.Hostname() == "" {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(path.Join(u.Hostname(), u.Path), ".git"))
}
