package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
)

const manifestFormat = "rollcall-release/1"

type manifest struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Configs map[string]struct {
		SHA256 string `json:"sha256"`
	} `json:"configs"`
}

// A set gathers the configs of a release as they arrive, each by itself.
type set[T any] struct {
	value    *Value[T]
	manifest string
	members  []string
	parse    func(map[string]string) (T, error)

	mu      sync.Mutex
	watches map[string]*watch
	// latest is by dataId, the manifest's included, and matched is what it was
	// when the digests last matched.
	latest, matched map[string]Config
	// digests are those of latest.
	digests map[string]string
}

// NewSet follows the configs of a release, as `rollcall config apply` publishes
// one, until ctx ends. The value changes only when the manifest and all of
// dataIDs have arrived and their digests match, so no reader sees a mix of two
// releases. parse gets the contents by dataId. The configs share the group and
// the snapshot settings of the manifest's key. Otherwise it is as NewValue.
func NewSet[T any](ctx context.Context, c *Client, manifest Key, dataIDs []string, parse func(contents map[string]string) (T, error)) (*Value[T], error) {
	if slices.Contains(dataIDs, manifest.DataID) {
		return nil, fmt.Errorf("the manifest %s cannot be one of its own configs", manifest.DataID)
	}
	s := &set[T]{
		value: new(Value[T]), manifest: manifest.DataID, members: slices.Compact(slices.Sorted(slices.Values(dataIDs))),
		parse: parse, watches: map[string]*watch{}, latest: map[string]Config{}, digests: map[string]string{},
	}
	ctx, stop := context.WithCancel(ctx)
	for _, dataID := range append([]string{manifest.DataID}, s.members...) {
		key := manifest
		key.DataID = dataID
		if err := c.watch(ctx, key, s.arrived); err != nil {
			return s.value.started(ctx, stop, nil, err)
		}
	}
	// A release may have come between two of the first reads.
	for deadline := time.Now().Add(c.opts.Timeout); time.Now().Before(deadline); {
		if status := s.value.Status(); status.Source != "" || status.State == Rejected || !clock.Sleep(ctx, 20*time.Millisecond) {
			break
		}
	}
	s.mu.Lock()
	w := s.watches[s.manifest]
	s.mu.Unlock()
	return s.value.started(ctx, stop, w, nil)
}

func (s *set[T]) arrived(w *watch, config Config) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches[w.key.DataID], s.latest[w.key.DataID] = w, config
	sum := sha256.Sum256([]byte(config.Content))
	s.digests[w.key.DataID] = hex.EncodeToString(sum[:])
	if len(s.latest) <= len(s.members) {
		return // The first reads are still coming.
	}
	next, state, err := s.assemble()
	for dataID, w := range s.watches {
		err = w.blame(s.latest[dataID], err)
	}
	if err != nil {
		s.value.keep(state, err)
	} else {
		s.value.status.Store(next)
	}
	for dataID, w := range s.watches {
		// The other states pass by themselves, and must not roll a release back.
		if state == Applied || state == Rejected && dataID == s.manifest || s.latest[dataID].Source == FromFailover {
			w.judged(s.latest[dataID], err)
		}
	}
}

func (s *set[T]) assemble() (*Status[T], State, error) {
	listing := s.latest[s.manifest]
	if listing.Content == "" {
		return nil, Rejected, ErrNotFound
	}
	var m manifest
	if err := json.Unmarshal([]byte(strings.TrimPrefix(listing.Content, "\ufeff")), &m); err != nil {
		return nil, Rejected, fmt.Errorf("the manifest is not JSON: %w", err)
	}
	if m.Format != manifestFormat {
		return nil, Rejected, fmt.Errorf("the manifest has the format %q, not %q", m.Format, manifestFormat)
	}
	if state, err := s.compare(m); err != nil {
		return nil, state, err
	}
	s.matched = maps.Clone(s.latest)
	contents := make(map[string]string, len(s.members))
	for _, dataID := range s.members {
		contents[dataID] = s.latest[dataID].Content
	}
	value, err := s.parse(contents)
	if err != nil {
		return nil, Rejected, err
	}
	return &Status[T]{Value: value, Source: listing.Source, Release: m.Version, State: Applied}, Applied, nil
}

// compare checks every digest. A mismatch is a conflict only if both config and
// manifest are new: otherwise the other one is still to come.
func (s *set[T]) compare(m manifest) (state State, err error) {
	isNew := func(dataID string) bool {
		content := s.latest[dataID].Content
		return content != "" && content != s.matched[dataID].Content
	}
	for _, dataID := range s.members {
		switch listed, ok := m.Configs[dataID]; {
		case !ok:
			return Rejected, fmt.Errorf("release %d does not have %s", m.Version, dataID)
		case strings.EqualFold(listed.SHA256, s.digests[dataID]):
		case isNew(dataID) && isNew(s.manifest):
			state, err = HashConflict, fmt.Errorf("%s does not have the digest that release %d names", dataID, m.Version)
		case err == nil:
			state, err = Waiting, fmt.Errorf("%s and the manifest are of different releases", dataID)
		}
	}
	return state, err
}
