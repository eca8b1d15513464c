package cli

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// longestFileName is the most bytes that common file systems hold in one name.
const longestFileName = 255

// configDirectory has the arguments of apply and pull, and maps files to configs.
// Its paths are relative to Dir, with slashes.
type configDirectory struct {
	Dir       string `arg:"" help:"Directory with one file for each config, named by its dataId."`
	Tree      bool   `help:"The files are DIR/NAMESPACE/GROUP/DATAID, and each group is a release."`
	Manifest  string `default:"manifest.json" help:"dataId of the manifest, which names the release."`
	Namespace string `short:"n" help:"Namespace (default: public, and with --tree all)."`
	Group     string `short:"g" help:"Group (default: DEFAULT_GROUP, and with --tree all)."`
	remote
}

// manifest names the release of a directory that is no tree.
func (c *configDirectory) manifest() ops.ConfigName {
	scope := ops.Scope{Namespace: cmp.Or(c.Namespace, config.DefaultNamespace), Group: cmp.Or(c.Group, config.DefaultGroup)}
	return ops.ConfigName{Scope: scope, DataID: c.Manifest}
}

func (c *configDirectory) scope() editor.TreeScope {
	return editor.TreeScope{Namespace: c.Namespace, Group: c.Group, Manifest: c.Manifest}
}

// shown is a path as the user would type it.
func (c *configDirectory) shown(name string) string {
	return filepath.Join(c.Dir, filepath.FromSlash(name))
}

func hidden(name string) bool { return strings.HasPrefix(name, ".") || archive.IsSystemFile(name+"/") }

// unfit says why no file stands for the config with these parts of a path, or returns "".
func (c *configDirectory) unfit(parts ...string) string {
	for _, name := range parts {
		_, err := filepath.Localize(name)
		switch {
		case hidden(name):
			return "it is hidden"
		case err != nil, strings.Contains(name, "/"), len(name) > longestFileName, runtime.GOOS == "windows" && strings.HasSuffix(name, "."):
			return "no file can have that name here"
		}
	}
	if parts[len(parts)-1] == c.Manifest {
		return "the server writes the manifest"
	}
	return ""
}

// list returns the paths of the files that are configs, in order, and tells leaveOut of the others.
func (c *configDirectory) list(leaveOut func(name, why string)) ([]string, error) {
	if c.Tree {
		return c.listBelow("", []string{c.Namespace, c.Group}, leaveOut)
	}
	return c.listBelow("", nil, leaveOut)
}

// listBelow descends one level for each of folders, which names the one to enter or is blank for all.
func (c *configDirectory) listBelow(dir string, folders []string, leaveOut func(name, why string)) (names []string, err error) {
	entries, err := os.ReadDir(c.shown(dir))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if len(folders) > 0 && (hidden(entry.Name()) || !browse.AnyOr(folders[0], entry.Name())) {
			continue
		}
		if why := c.unfit(entry.Name()); why != "" && len(folders) == 0 {
			leaveOut(name, why)
			continue
		}
		// It follows links, of which a mounted ConfigMap consists. One that is broken must not pass for a removed file.
		info, err := os.Stat(c.shown(name))
		switch {
		case err != nil:
			return nil, err
		case len(folders) == 0 && !info.Mode().IsRegular():
			leaveOut(name, "it is not a file")
		case len(folders) > 0 && !info.IsDir():
			leaveOut(name, "it is not at NAMESPACE/GROUP/DATAID")
		case c.Tree && entry.Type() != info.Mode().Type() && !c.holds(name):
			return nil, fmt.Errorf("%s is a link out of %s, or into .git: keep what it leads to in a hidden folder of the tree, such as .shared", c.shown(name), c.Dir)
		case len(folders) == 0:
			names = append(names, name)
		default:
			below, err := c.listBelow(name, folders[1:], leaveOut)
			if err != nil {
				return nil, err
			}
			names = append(names, below...)
		}
	}
	return names, nil
}

// holds reports whether a link stays in the tree. Else a pull request could have a
// pipeline print or publish any file of its machine.
func (c *configDirectory) holds(link string) bool {
	resolve := func(name string) string {
		absolute, _ := filepath.Abs(c.shown(name))
		resolved, _ := filepath.EvalSymlinks(absolute) // It is blank after an error, and Rel then fails.
		return resolved
	}
	target, err := filepath.Rel(resolve(""), resolve(link))
	return err == nil && filepath.IsLocal(target) && !slices.Contains(strings.Split(strings.ToLower(filepath.ToSlash(target)), "/"), ".git")
}

// refuseTwins refuses paths of which a checkout on another system would make one file or folder.
func refuseTwins(names []string) error {
	seen := map[string]string{}
	for _, name := range names {
		for ; name != "."; name = path.Dir(name) {
			folded := strings.ToLower(norm.NFC.String(name))
			if twin := cmp.Or(seen[folded], name); twin != name {
				return fmt.Errorf("%s and %s would be one file on macOS and Windows", twin, name)
			}
			seen[folded] = name
		}
	}
	return nil
}

// read returns the files, whose DataID is their path.
func (c *configDirectory) read(t *terminal) (files []editor.File, err error) {
	names, err := c.list(func(name, why string) { t.warnf("leaving out %s: %s", name, why) })
	if err == nil && c.Tree {
		err = refuseTwins(names)
	}
	if err != nil {
		return nil, err
	}
	size := 0
	for _, name := range names {
		content, err := readText(t, c.shown(name))
		if err != nil {
			return nil, err
		}
		files, size = append(files, editor.File{DataID: name, Content: content}), size+len(content)
		if size > longestInput {
			return nil, fmt.Errorf("the files in %s have more than %d bytes", c.Dir, longestInput)
		}
	}
	switch {
	case len(files) > 0:
		return files, nil
	case c.Tree:
		return nil, fmt.Errorf("%s has no file to publish at %s/%s/DATAID", c.Dir, cmp.Or(c.Namespace, "NAMESPACE"), cmp.Or(c.Group, "GROUP"))
	}
	return nil, fmt.Errorf("%s has no file to publish; --tree reads NAMESPACE/GROUP/DATAID below it", c.Dir)
}
