package editor

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// Delete carries out a write of deletions, and ends the rollouts in its way. It is
// config.ErrNotFound if there is nothing to delete.
func (e *Editor) Delete(ctx context.Context, who auth.Principal, w config.Write, review plan.Review) (*plan.Plan, error) {
	if err := config.Authorise(who, auth.Write, w.Keys()...); err != nil {
		return nil, err
	}
	w.Supersede = true
	_, p, err := e.Commit(ctx, who, w, review)
	switch {
	case err != nil || p.Changes():
		return p, err
	case len(w.Changes) == 1:
		return nil, config.ErrNotFound.With("config.nothing-to-delete", w.Changes[0].Key)
	}
	return nil, config.ErrNothingSelected
}

// Deletion returns the write that deletes the configs with those IDs, leaving out IDs that name none for the caller.
func (e *Editor) Deletion(ctx context.Context, who auth.Principal, ids []uint64) (config.Write, error) {
	w := config.Write{Supersede: true}
	if len(ids) == 0 {
		return w, config.ErrNothingSelected
	}
	if !e.Store.Sync(ctx) {
		return w, durable.ErrNoQuorum
	}
	found := e.Store.Search(config.Filter{IDs: ids}, func(c *config.Config) bool {
		return who.Can(auth.Read, c.Resource()) || who.Can(auth.Write, c.Resource())
	})
	for _, cfg := range found {
		w.Changes = append(w.Changes, config.Change{Key: cfg.Key, Delete: true})
	}
	return w, config.Authorise(who, auth.Write, w.Keys()...)
}
