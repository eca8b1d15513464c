package config

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// ListDeleted is List for the deleted configs that can be restored. Each is given as
// the version that deleted it, the latest first. Their content is not searched.
func (s *Store) ListDeleted(ctx context.Context, q Query, visible Visible) (page browse.Page[Version], err error) {
	if q.Offset < 0 || q.Limit < 0 {
		return page, fault.New(fault.Invalid, "config.bad-page")
	}
	found, err := s.deleted(ctx, q.Namespace, visible, func(v Version) bool { return q.matches(&Config{Key: v.Key, Main: &v}) })
	return browse.PageOf(found, browse.Window{Offset: q.Offset, Limit: cmp.Or(q.Limit, len(found))}), err
}

// BrowseDeleted is ListDeleted for a search like that of Browse.
func (s *Store) BrowseDeleted(ctx context.Context, q Browsing, visible Visible) (browse.Page[Version], error) {
	search := browse.NewSearch(q.Text)
	found, err := s.deleted(ctx, q.Namespace, visible, func(v Version) bool {
		return search.Finds(v.DataID, v.Group, v.App, v.Description, strings.Join(v.Tags, " "))
	})
	return browse.PageOf(found, q.Window), err
}

// deleted returns the deletions in a namespace, or for "" in all, that nothing has undone.
func (s *Store) deleted(ctx context.Context, namespace string, visible Visible, keep func(Version) bool) (found []Version, err error) {
	// A config whose gray versions outlive its main one is not in the queue.
	var keys []Key
	for _, c := range s.current(ctx, visible, func(c *Config) bool { return c.Main == nil }) {
		keys = append(keys, c.Key)
	}
	err = s.log.View(func(r durable.Reader) error {
		for _, path := range r.Scan(string(deletedQueue), "") {
			names := strings.Split(string(path), "/")
			keys = append(keys, Key{Namespace: names[0], Group: names[1], DataID: names[2]})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for key := range timeslice.Values(keys, readWork) {
		if !browse.AnyOr(namespace, key.Namespace) || !visible(&Config{Key: key}) {
			continue
		}
		last, err := view(s, func(r durable.Reader) (Version, error) { return lastMainVersion(r, key) })
		if err != nil {
			return nil, err
		}
		if last.Op == Deleted && visible(&Config{Key: key, Main: &last}) && keep(last) {
			found = append(found, last)
		}
	}
	slices.SortFunc(found, func(a, b Version) int { return cmp.Compare(b.ID, a.ID) })
	return found, nil
}

// lastMainVersion returns the newest version that is not gray, or a zero one. It decodes no older ones.
func lastMainVersion(r durable.Reader, key Key) (Version, error) {
	var paths []string
	for path := range r.Scan(string(versions), key.path()) {
		paths = append(paths, path)
	}
	for _, path := range slices.Backward(paths) {
		if v, _, err := versions.Get(r, path); err != nil || v.Gray == "" {
			return v, err
		}
	}
	return Version{}, nil
}
