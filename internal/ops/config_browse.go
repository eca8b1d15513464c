package ops

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/syntax"
)

// excerptLength is how many characters of a matching line a list shows.
const excerptLength = 160

// BrowseConfigs asks for a page of configs. A blank field selects all.
type BrowseConfigs struct {
	Window
	Namespace string
	// Text is looked for in the dataId, the group, the application and the tags.
	Text string
	// Content is a phrase that the content holds, in any letter case.
	Content string
}

// FoundConfig is a config, which may have only gray versions.
type FoundConfig struct {
	*config.Config
	// Excerpt is from the first line that holds the phrase.
	Excerpt string
}

// readable returns the configs that a user may read and that keep accepts, in no order.
func (c *Configs) readable(ctx context.Context, caller auth.Caller, keep func(*config.Config) bool) ([]*config.Config, error) {
	who, err := loggedIn(ctx, c.gate, caller)
	if err != nil {
		return nil, err
	}
	c.store.Sync(ctx)
	return slices.DeleteFunc(c.store.All(), func(cfg *config.Config) bool {
		return !who.Can(auth.Read, configResource(cfg.Key)) || !keep(cfg)
	}), nil
}

// Browse searches the configs that the caller may read, in all namespaces.
func (c *Configs) Browse(ctx context.Context, caller auth.Caller, q BrowseConfigs) (Page[FoundConfig], error) {
	search := NewSearch(q.Text)
	named, err := c.readable(ctx, caller, func(cfg *config.Config) bool {
		var meta config.Meta
		if cfg.Main != nil {
			meta = cfg.Main.Meta
		}
		return anyOr(q.Namespace, cfg.Namespace) && search.Finds(cfg.DataID, cfg.Group, meta.App, strings.Join(meta.Tags, " "))
	})
	if err != nil {
		return Page[FoundConfig]{}, err
	}
	phrase := strings.ToLower(q.Content)
	if phrase != "" {
		if named, err = c.holding(ctx, named, phrase); err != nil {
			return Page[FoundConfig]{}, err
		}
	}
	if q.Limit > 0 {
		slices.SortFunc(named, func(a, b *config.Config) int { return a.Compare(b.Key) })
	}
	found := Page[FoundConfig]{Total: len(named)}
	shown, excerpts := PageOf(named, q.Window).Items, map[config.Key]string{}
	if phrase != "" {
		err = c.store.Scan(ctx, shown, func(cfg *config.Config, content []byte) { excerpts[cfg.Key] = excerpt(string(content), phrase) })
	}
	for _, cfg := range shown {
		found.Items = append(found.Items, FoundConfig{Config: cfg, Excerpt: excerpts[cfg.Key]})
	}
	return found, err
}

// holding returns the configs whose content, in lower case, holds the phrase.
func (c *Configs) holding(ctx context.Context, configs []*config.Config, phrase string) (found []*config.Config, err error) {
	lower, sought := asciiLowerer(), []byte(phrase)
	if strings.ContainsFunc(phrase, func(r rune) bool { return r > unicode.MaxASCII && unicode.IsLower(r) }) {
		lower = bytes.ToLower
	}
	err = c.store.Scan(ctx, configs, func(cfg *config.Config, content []byte) {
		if bytes.Contains(lower(content), sought) {
			found = append(found, cfg)
		}
	})
	return found, err
}

// asciiLowerer returns a bytes.ToLower for A to Z that is several times as
// fast. Each call overwrites the result of the last.
func asciiLowerer() func([]byte) []byte {
	var table [256]byte
	for b := range table {
		if table[b] = byte(b); 'A' <= b && b <= 'Z' {
			table[b] += 'a' - 'A'
		}
	}
	var buffer []byte
	return func(text []byte) []byte {
		buffer = append(buffer[:0], text...)
		lowered := buffer
		for i, b := range lowered {
			lowered[i] = table[b]
		}
		return lowered
	}
}

func excerpt(content, phrase string) string {
	for line := range strings.Lines(content) {
		// Lowering keeps the number of characters, but not that of bytes.
		if before, _, found := strings.Cut(strings.ToLower(line), phrase); found {
			rest := []rune(line)[max(0, len([]rune(before))-excerptLength/4):]
			return strings.TrimSpace(string(rest[:min(len(rest), excerptLength)]))
		}
	}
	return ""
}

// CompareConfigs names two namespaces, and selects configs as BrowseConfigs does.
type CompareConfigs struct {
	Window
	Left, Right, Text string
}

// ConfigPair is the configs of one name in two namespaces. Either may be nil.
type ConfigPair struct {
	Group, DataID string
	Left, Right   *config.Version
}

// Comparison is a page of the pairs that differ, and the number that do not.
type Comparison struct {
	Page[ConfigPair]
	Same int
}

// Compare finds the readable configs whose content differs between two namespaces.
func (c *Configs) Compare(ctx context.Context, caller auth.Caller, q CompareConfigs) (Comparison, error) {
	search := NewSearch(q.Text)
	found, err := c.readable(ctx, caller, func(cfg *config.Config) bool {
		return cfg.Main != nil && (cfg.Namespace == q.Left || cfg.Namespace == q.Right) && search.Finds(cfg.DataID, cfg.Group)
	})
	pairs := map[config.Key]ConfigPair{}
	for _, cfg := range found {
		name := config.Key{Group: cfg.Group, DataID: cfg.DataID}
		pair := pairs[name]
		pair.Group, pair.DataID = cfg.Group, cfg.DataID
		if cfg.Namespace == q.Left {
			pair.Left = cfg.Main
		}
		if cfg.Namespace == q.Right {
			pair.Right = cfg.Main
		}
		pairs[name] = pair
	}
	var differing []ConfigPair
	for _, name := range slices.SortedFunc(maps.Keys(pairs), config.Key.Compare) {
		if p := pairs[name]; p.Left == nil || p.Right == nil || p.Left.SHA256 != p.Right.SHA256 {
			differing = append(differing, p)
		}
	}
	return Comparison{Page: PageOf(differing, q.Window), Same: len(pairs) - len(differing)}, err
}

// ListedRelease is the manifest of a release, and how many configs it lists.
type ListedRelease struct {
	config.Version
	Configs int
}

// Releases lists the releases whose manifest the caller may read.
func (c *Configs) Releases(ctx context.Context, caller auth.Caller) (releases []ListedRelease, err error) {
	candidates, err := c.readable(ctx, caller, func(cfg *config.Config) bool { return cfg.Main != nil && cfg.Main.Type == "json" })
	if err != nil {
		return nil, err
	}
	err = c.store.Manifests(ctx, candidates, func(cfg *config.Config, manifest config.Manifest) {
		releases = append(releases, ListedRelease{Version: *cfg.Main, Configs: len(manifest.Configs)})
	})
	slices.SortFunc(releases, func(a, b ListedRelease) int { return a.Compare(b.Key) })
	return releases, err
}

// Rollouts lists the active rollouts whose configs the caller may read.
func (c *Configs) Rollouts(ctx context.Context, caller auth.Caller) (active []config.Rollout, err error) {
	who, err := loggedIn(ctx, c.gate, caller)
	if err != nil {
		return nil, err
	}
	readable := readableConfigs(who)
	for _, key := range c.store.Staging() {
		r, err := c.store.Rollout(key)
		if err != nil && !errors.Is(err, config.ErrNoRollout) {
			return nil, err
		}
		if r.Active() && !slices.ContainsFunc(r.Keys, func(k config.Key) bool { return !readable(k) }) {
			r.Plan = r.Plan.Redacted()
			active = append(active, r)
		}
	}
	return active, nil
}

// SyntaxVerdict is the type that content is judged as, and its problem, if any.
type SyntaxVerdict struct {
	Type    string
	Problem *syntax.Problem
}

// CheckSyntax judges content as Put would, and writes nothing. The key may be incomplete.
func (c *Configs) CheckSyntax(ctx context.Context, caller auth.Caller, key config.Key, kind, content string) (SyntaxVerdict, error) {
	who, err := loggedIn(ctx, c.gate, caller)
	if err != nil {
		return SyntaxVerdict{}, err
	}
	if limit := c.Limits().ContentBytes; len(content) > limit {
		return SyntaxVerdict{}, fault.Errorf(fault.TooLarge, "the text has %d bytes; the limit on a config's content is %d", len(content), limit)
	}
	if !who.Can(auth.Read, configResource(key)) {
		key = config.Key{DataID: key.DataID} // The stored type would show that the config exists.
	}
	kind = c.syntaxOf(key, kind)
	return SyntaxVerdict{Type: kind, Problem: syntax.Check(kind, content)}, nil
}
