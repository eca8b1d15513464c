package config

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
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
func (s *Store) Releases(ctx context.Context, visible func(Key) bool) (releases []Release, err error) {
	candidates := s.current(ctx, visible, func(c *Config) bool { return c.Main != nil && c.Main.Type == "json" })
	err = s.Manifests(ctx, candidates, func(c *Config, manifest Manifest) {
		releases = append(releases, Release{Version: *c.Main, Configs: len(manifest.Configs)})
	})
	return releases, err
}

func renderManifest(version int, members []Change) []byte {
	m := Manifest{Format: manifestFormat, Version: version, Configs: map[string]Digest{}}
	for _, c := range members {
		if !c.Delete {
			m.Configs[c.Key.DataID] = Digest{SHA256: SHA256(c.Content)}
		}
	}
	text, _ := json.MarshalIndent(m, "", "  ") // Nothing in a Manifest can fail to encode.
	return append(text, '\n')
}

// release returns those members that differ from what is served, and then the
// new manifest. It returns nothing if the release is in place already.
func (e *edit) release(manifest Change, members []Change) ([]Change, error) {
	h, err := e.head(manifest.Key)
	if err != nil {
		return nil, err
	}
	if err := manifest.Check(h.Main); err != nil {
		return nil, err
	}
	// Applying what is served already must not pass for the end of a rollout.
	if err := e.clearWay(manifest, false); err != nil {
		return nil, err
	}
	changes := slices.DeleteFunc(slices.Clone(members), func(c Change) bool {
		current := e.heads[c.Key].Main
		return !c.Delete && current != nil && current.SHA256 == SHA256(c.Content) && current.Type == c.meta(current).Type
	})
	if len(changes) == 0 && h.Main != nil && h.Main.SHA256 == SHA256(renderManifest(h.Main.Number, members)) {
		return nil, nil
	}
	manifest.Content, manifest.Meta, manifest.Keep = renderManifest(h.LastNumber+1, members), Meta{Type: "json"}, KeepAll
	return append(changes, manifest), nil
}
