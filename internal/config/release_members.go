package config

import (
	"context"
	"errors"
	"slices"
)

// ReleasedWith returns the other visible configs of the releases that list a config,
// and of the rollout that it is in, in key order.
func (s *Store) ReleasedWith(ctx context.Context, key Key, visible func(Key) bool) ([]Key, error) {
	s.Sync(ctx)
	keys := []Key{}
	candidates := s.Search(Filter{Namespace: key.Namespace, Group: key.Group, Types: []string{"json"}}, func(*Config) bool { return true })
	err := s.Manifests(ctx, candidates, func(_ *Config, manifest Manifest) {
		if _, listed := manifest.Configs[key.DataID]; listed {
			for dataID := range manifest.Configs {
				keys = append(keys, Key{Namespace: key.Namespace, Group: key.Group, DataID: dataID})
			}
		}
	})
	if err != nil {
		return nil, err
	}
	r, err := s.Rollout(key)
	if err != nil && !errors.Is(err, ErrNoRollout) {
		return nil, err
	}
	if r.Active() {
		keys = append(keys, r.Keys...)
	}
	keys = slices.DeleteFunc(keys, func(k Key) bool { return k == key || !visible(k) })
	slices.SortFunc(keys, Key.Compare)
	return slices.Compact(keys), nil
}
