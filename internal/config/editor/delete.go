package editor

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// DeleteByID deletes the configs with those IDs, all or none, and counts them.
func (e *Editor) DeleteByID(ctx context.Context, who auth.Principal, ids []uint64) (int, error) {
	if len(ids) == 0 {
		return 0, config.ErrNothingSelected
	}
	if !e.Store.Sync(ctx) {
		return 0, durable.ErrNoQuorum
	}
	found := e.Store.Search(config.Filter{IDs: ids}, func(key config.Key) bool {
		return who.Can(auth.Read, key.Resource()) || who.Can(auth.Write, key.Resource())
	})
	if len(found) == 0 {
		return 0, nil
	}
	w := config.Write{Supersede: true}
	for _, cfg := range found {
		if err := who.Operate(auth.Write, cfg.Resource()); err != nil {
			return 0, err
		}
		w.Changes = append(w.Changes, config.Change{Key: cfg.Key, Delete: true})
	}
	result, err := e.Store.Write(ctx, w)
	return len(result.Written), err
}
