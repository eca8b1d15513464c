package config

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
)

// manifestFormat marks a config as a manifest, and says how to read it.
const manifestFormat = "rollcall-release/1"

// Manifest is the content of the config that ties the configs of a release
// together. They are in its namespace and group.
type Manifest struct {
	Format string `json:"format"`
	// Version is the number of the manifest's own version.
	Version int `json:"version"`
	// Configs has the digest of each by its dataId.
	Configs map[string]Digest `json:"configs"`
}

// Digest identifies content.
type Digest struct {
	SHA256 string `json:"sha256"`
}

// ParseManifest reports whether content is a manifest, and returns it.
func ParseManifest(content string) (m Manifest, ok bool) {
	if !strings.Contains(content, "rollcall-release") { // Far cheaper than parsing.
		return m, false
	}
	err := json.Unmarshal([]byte(content), &m)
	return m, err == nil && m.Format == manifestFormat
}

// Manifests visits those of the configs whose main version is a manifest.
func (s *Store) Manifests(ctx context.Context, configs []*Config, visit func(*Config, Manifest)) error {
	return s.Scan(ctx, configs, func(c *Config, content []byte) {
		if !bytes.Contains(content, []byte(manifestFormat)) { // Far cheaper than parsing.
			return
		}
		if manifest, ok := ParseManifest(string(content)); ok {
			visit(c, manifest)
		}
	})
}

// Release is the manifest of a release, and how many configs it lists.
type Release struct {
	Version
	Configs int
}

// Releases lists the releases whose manifest is visible, in key order.
func (s *Store) Releases(ctx context.Context, visible Visible) (releases []Release, err error) {
	candidates := s.current(ctx, visible, func(c *Config) bool { return c.Main != nil && c.Main.Type == "json" })
	err = s.Manifests(ctx, candidates, func(c *Config, manifest Manifest) {
		releases = append(releases, Release{Version: *c.Main, Configs: len(manifest.Configs)})
	})
	return releases, err
}

// ReleasesOf returns the visible manifests that list a config.
func (s *Store) ReleasesOf(ctx context.Context, key Key, visible Visible) (manifests []Key, err error) {
	candidates := s.Search(Filter{Namespace: key.Namespace, Group: key.Group, Types: []string{"json"}}, visible)
	err = s.Manifests(ctx, candidates, func(c *Config, manifest Manifest) {
		if _, listed := manifest.Configs[key.DataID]; listed {
			manifests = append(manifests, c.Key)
		}
	})
	return manifests, err
}

func renderManifest(version int, members []Change) []byte {
	m := Manifest{Format: manifestFormat, Version: version, Configs: map[string]Digest{}}
	for _, c := range members {
		if !c.Delete {
			m.Configs[c.Key.DataID] = Digest{SHA256: c.sha256()}
		}
	}
	return m.Text()
}

// Text is the content of a manifest that has nothing besides.
func (m Manifest) Text() []byte {
	text, _ := json.MarshalIndent(m, "", "  ") // Nothing in a Manifest can fail to encode.
	return append(text, '\n')
}

// release returns those members that differ from what is served, and then the
// new manifest. It returns nothing if the release is in place already.
func (e *edit) release(manifest Change, members []Change) []Change {
	h := e.head(manifest.Key)
	e.Fail(manifest.Check(h.Main))
	e.clearWay(manifest, false) // Applying what is served already must not pass for the end of a rollout.
	changes := slices.DeleteFunc(slices.Clone(members), func(c Change) bool {
		current := e.heads[c.Key].Main
		return !c.Delete && current != nil && current.SHA256 == c.sha256() && current.Type == c.meta(current).Type && !c.movesMark(current)
	})
	if len(changes) == 0 && h.Main != nil && h.Main.SHA256 == SHA256(renderManifest(h.Main.Number, members)) {
		return nil
	}
	manifest.Content, manifest.Meta, manifest.Keep = renderManifest(h.LastNumber+1, members), Meta{Type: "json"}, KeepAll
	return append(changes, manifest)
}

// Flatten returns the write of a release as plain changes, with the manifest spelt out, so that one
// write can hold several releases. The manifest of a release that has no config left is deleted.
func (s *Store) Flatten(w Write) ([]Change, error) {
	members, err := s.encrypt(w.Changes)
	if err != nil {
		return nil, err
	}
	changes := slices.Clone(members)
	for i := range changes {
		changes[i].listed = true
	}
	_, err = s.try(w.By, func(e *edit) map[Key]*Version {
		written := e.release(*w.Manifest, e.admit(members, Overwrite))
		if len(written) == 0 {
			return nil
		}
		manifest := written[len(written)-1]
		if !slices.ContainsFunc(w.Changes, func(c Change) bool { return !c.Delete }) {
			manifest = Change{Key: manifest.Key, Delete: true, IfNumber: manifest.IfNumber}
		}
		manifest.uncounted = true
		changes = append(changes, manifest)
		return nil
	})
	return changes, err
}

// Source names where the files of a release are kept, such as a folder of a
// repository. It is empty if that is not known.
type Source string

// These start the Source of files whose repository has no name.
const (
	directoryPrefix = "dir:"
	commitPrefix    = "commit:"
)

// DirectorySource is the Source of files that are known only by their path.
func DirectorySource(path string) Source { return Source(directoryPrefix + path) }

// CommitSource is the Source of a folder in a repository that is known only by its first commit.
func CommitSource(commitAndFolder string) Source { return Source(commitPrefix + commitAndFolder) }

// Below is the Source of a group's folder in the tree that s names.
func (s Source) Below(key Key) Source {
	if s == "" {
		return ""
	}
	return Source(strings.TrimSuffix(string(s), "/") + "/" + key.Namespace + "/" + key.Group)
}

// The kinds of Source, from the one that says least.
const (
	unknownSource = iota
	directorySource
	commitSource
	namedSource
)

func (s Source) kind() int {
	switch {
	case s == "":
		return unknownSource
	case strings.HasPrefix(string(s), directoryPrefix):
		return directorySource
	case strings.HasPrefix(string(s), commitPrefix):
		return commitSource
	}
	return namedSource
}

// Comparable reports whether two sources are equal exactly if their files are of one origin.
func (s Source) Comparable(other Source) bool {
	return s.kind() == other.kind() && s.kind() > directorySource
}

// SaysMore reports whether s tells files apart better than other does.
func (s Source) SaysMore(other Source) bool { return s.kind() > other.kind() }
