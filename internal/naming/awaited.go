package naming

import (
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

const storedAwaited durable.Bucket[awaited] = "naming-awaited"

// awaited keeps an imported edit until its instance has come, which is only when
// the bridge starts or the application moves.
type awaited struct {
	Service catalog.ServiceKey `json:"service"`
	// Place is zero in what earlier versions stored for the service itself.
	Place catalog.Place `json:"place,omitzero"`
	// Until is zero in a command that ends the wait. Only a leader of an earlier
	// version heeds the time itself.
	Until time.Time `json:"until,omitzero"`
}

// Import replaces the passing edit of a place, and keeps it until an instance has
// been there. Unlike Edit it also keeps the fields that equal the present
// registration, which may be only the bridge's mirror.
func (s *Service) Import(ctx context.Context, at Location, edit catalog.Edit) (err error) {
	var before edits
	s.step(func() {
		if before = s.edits.at(at).stored; before.isZero() {
			err = s.roomForEdits(1)
		}
	})
	if err == nil && len(before.kept) > 0 {
		err = s.Keep(ctx, []Location{at}, Keep{Undo: true})
	}
	if err != nil {
		return err
	}
	if _, err := s.stored.edit(durable.Because(ctx, "imported", message.Detail{}), replacing(at, edit)); err != nil {
		return err
	}
	_, err = s.stored.await(ctx, []awaited{{Service: at.Service, Place: at.Place, Until: time.Now().AddDate(1, 0, 0)}})
	return err
}

func (s *Service) applyAwait(tx durable.Tx, all []awaited) (none, error) {
	for _, a := range all {
		s.onCommit(tx, func() { s.setAwaited(a) })
		id := Location{a.Service, a.Place}.id()
		if a.Until.IsZero() {
			storedAwaited.Delete(tx, id)
		} else if err := storedAwaited.Put(tx, id, a); err != nil {
			return none{}, err
		}
	}
	return none{}, nil
}

func (s *Service) setAwaited(a awaited) {
	s.changeEdits(Location{a.Service, a.Place}, func(p *editedPlace) { p.awaited = !a.Until.IsZero() })
}
