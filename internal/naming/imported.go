package naming

import (
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

const storedImportWaits durable.Bucket[importWait] = "naming-awaited"

// An importWait keeps an imported edit until its instance has come, which is only when
// the bridge starts or the application moves.
type importWait struct {
	Service catalog.ServiceKey `json:"service"`
	// Place is zero in what earlier versions stored for the service itself.
	Place catalog.Place `json:"place,omitzero"`
	// Until is zero in a command that ends the wait. Only a leader of an earlier
	// version heeds the time itself.
	Until time.Time `json:"until,omitzero"`
}

// Import replaces the temporary edit of a place, and keeps it until an instance has
// been there. Unlike Edit it also keeps the fields that equal the present
// registration, which may be only the bridge's mirror.
func (o *Overrides) Import(ctx context.Context, at Location, edit catalog.Edit) (err error) {
	var before edits
	o.update(func() {
		before = o.edits.at(at).stored
		if before.isZero() {
			err = o.roomForEdits(1)
		}
	})
	if err == nil && len(before.saved) > 0 {
		err = o.Save(ctx, []Location{at}, EditChange{Undo: true})
	}
	if err != nil {
		return err
	}
	if err := o.stored.edit(durable.Because(ctx, "imported", message.Detail{}), replacing(at, edit)); err != nil {
		return err
	}
	return o.stored.await(ctx, []importWait{{Service: at.Service, Place: at.Place, Until: time.Now().AddDate(1, 0, 0)}})
}

func (o *Overrides) applyAwait(tx durable.Tx, all []importWait) error {
	for _, a := range all {
		o.onCommit(tx, func() { o.setAwaited(a) })
		id := Location{a.Service, a.Place}.id()
		if a.Until.IsZero() {
			storedImportWaits.Delete(tx, id)
		} else if err := storedImportWaits.Put(tx, id, a); err != nil {
			return err
		}
	}
	return nil
}

func (o *Overrides) setAwaited(a importWait) {
	o.changeEdits(Location{a.Service, a.Place}, func(p *editedPlace) { p.awaited = !a.Until.IsZero() })
}
