package config

import (
	"context"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// A Purge erases history for good: the versions of one config that are not in
// use, or without a DataID all that is left of the deleted configs of a namespace.
type Purge struct {
	Key Key `json:"key"`
}

// Purged is what a Purge erased.
type Purged struct {
	Configs  int `json:"configs"`
	Versions int `json:"versions"`
	Bytes    int `json:"bytes"`
}

// Purge works on a disk that refuses other writes.
func (s *Store) Purge(ctx context.Context, p Purge) (Purged, error) {
	return s.purge(durable.Freeing(ctx), p)
}

// RehearsePurge returns what Purge would do now, and erases nothing.
func (s *Store) RehearsePurge(p Purge) (purged Purged, err error) {
	err = s.log.View(func(r durable.Reader) error {
		purged, err = s.applyPurge(rehearsal{r}, p)
		return err
	})
	return purged, err
}

func (s *Store) applyPurge(tx durable.Tx, p Purge) (purged Purged, err error) {
	all, prefix := p.Key.DataID == "", p.Key.path()
	if all {
		prefix = p.Key.Namespace + "/"
	}
	found, err := heads.List(tx, prefix)
	if err != nil {
		return purged, err
	}
	if len(found) == 0 && !all {
		return purged, notFound(p.Key)
	}
	e := s.edit(tx, Author{}, retention{})
	for _, h := range found {
		before := h
		switch {
		case !h.exists():
			h.Versions, h.Bytes = 0, 0
			if err = graveyard.remove(tx, h.Grave); err == nil {
				err = e.forget(h.path())
			}
		case !all:
			if err = e.trim(&h); err == nil {
				err = heads.Put(tx, h.path(), h)
			}
		}
		if err != nil {
			return Purged{}, err
		}
		if h.Versions < before.Versions {
			purged.Configs++
			purged.Versions += before.Versions - h.Versions
			purged.Bytes += before.Bytes - h.Bytes
		}
	}
	if purged.Versions > 0 {
		tx.Record(timeline.Event{
			Kind: timeline.ConfigDeleted, Cause: "purged", Namespace: p.Key.Namespace, Group: p.Key.Group, DataID: p.Key.DataID,
			Detail: message.Detail{Text: fmt.Sprintf("%d versions were erased from the history of %d configs", purged.Versions, purged.Configs)},
		})
	}
	return purged, nil
}
