package config

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// A purgeCommand erases history for good: the versions of one config that are not in
// use, or without a DataID all that is left of the deleted configs of a namespace.
type purgeCommand struct {
	Key Key `json:"key"`
}

// Purged is what a purge erased.
type Purged struct {
	Configs  int `json:"configs"`
	Versions int `json:"versions"`
	Bytes    int `json:"bytes"`
}

// Purge erases the history of a config or, with deleted, that of the deleted configs of
// the key's namespace. It works on a disk that refuses other writes. A dry run only counts.
func (s *Store) Purge(ctx context.Context, key Key, deleted, dry bool) (purged Purged, err error) {
	if deleted == (key.DataID != "") {
		return purged, fault.New(fault.Invalid, "config.purge-what")
	}
	command := purgeCommand{Key: key}
	if deleted {
		command.Key, key.DataID = Key{Namespace: key.Namespace}, "any"
	}
	if err := key.Validate(); err != nil {
		return purged, err
	}
	if !dry {
		return s.purge(durable.Freeing(ctx), command)
	}
	s.Sync(ctx)
	return view(s, func(r durable.Reader) (Purged, error) { return s.applyPurge(dryRun{Reader: r}, command) })
}

func (s *Store) applyPurge(tx durable.Tx, p purgeCommand) (purged Purged, err error) {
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
			e.dequeue(deletedQueue, h.DeletedTicket)
			e.forget(h.path())
		case !all:
			e.trim(&h)
			heads.Store(&e.Steps, h.path(), h)
		}
		if h.Versions < before.Versions {
			purged.Configs++
			purged.Versions += before.Versions - h.Versions
			purged.Bytes += before.Bytes - h.Bytes
		}
	}
	if purged.Versions > 0 {
		detail := message.New("config.event-purged", purged.Versions, purged.Configs)
		tx.Record(p.Key.event(timeline.ConfigDeleted, "purged", detail, message.Message{}))
	}
	return purged, e.Err
}
