package ops

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// EditTarget selects instances, and the edits of those that are away.
type EditTarget struct {
	Target
	// Cluster is blank for any.
	Cluster string
}

func (t EditTarget) selects(l naming.Location) bool {
	return t.has(l.Pair()) && anyOr(t.Cluster, l.Place.Cluster)
}

// KeptEdit is an operator's edit that outlasts its instances. Its Address is required.
type KeptEdit struct {
	EditTarget
	// Set holds the new values. The fields and metadata keys that Clear names go
	// back to what the application registers.
	Set, Clear catalog.Edit
	// Lasts ends Set by itself, unless it is 0.
	Lasts time.Duration
}

// Edits lists the edits that a target selects and the caller may read, also of instances that are away.
func (n *Naming) Edits(ctx context.Context, caller auth.Caller, target EditTarget) ([]naming.ListedEdit, error) {
	who, err := n.identifyOperator(ctx, caller)
	if err != nil {
		return nil, err
	}
	return n.editsOf(target, readableServices(who)), nil
}

func (n *Naming) editsOf(target EditTarget, allowed naming.Allowed) []naming.ListedEdit {
	edits := n.service.Edits(func(key catalog.ServiceKey) bool { return target.hasService(key) && allowed(key) })
	return slices.DeleteFunc(append([]naming.ListedEdit{}, edits...), func(e naming.ListedEdit) bool { return !target.selects(e.Location) })
}

func anyService(catalog.ServiceKey) bool { return true }

// KeepEdit edits instances, and returns the edits that they now have, each with
// its end. Enabling or disabling ephemeral instances needs no quorum.
func (n *Naming) KeepEdit(ctx context.Context, caller auth.Caller, r KeptEdit) ([]naming.ListedEdit, error) {
	who, err := n.identifyOperator(ctx, caller)
	if err != nil {
		return nil, err
	}
	at := n.locationsOf(r.EditTarget)
	if err := cmp.Or(r.check(n.limits.MetadataBytes), mayEdit(who, r.Target, at), n.checkBatch(len(at))); err != nil {
		return nil, err
	}
	if len(at) == 0 {
		return nil, catalog.ErrInstanceNotFound.Withf("nothing is registered or edited at %v", r.Target)
	}
	for _, l := range at { // Many small edits must not add up to more than one may be.
		if err := n.service.EditAt(l).Without(r.Clear).Then(r.Set).Check(n.limits.MetadataBytes); err != nil {
			return nil, err
		}
	}
	set := naming.KeptEdit{Edit: r.Set, Actor: who.Name(), Since: time.Now().UTC()}
	if r.Lasts > 0 {
		set.Until = set.Since.Add(r.Lasts)
	}
	if err := n.service.Keep(onBehalf(ctx, publisher(caller, who)), at, naming.Keep{Set: set, Clear: r.Clear}); err != nil {
		return nil, err
	}
	return n.editsOf(r.EditTarget, readableServices(who)), nil
}

func (r KeptEdit) check(maxMetadata int) error {
	switch {
	case r.Address == "":
		return fault.Errorf(fault.Invalid, "name the address to edit")
	case r.Lasts < 0:
		return fault.Errorf(fault.Invalid, "an edit cannot last %v", r.Lasts)
	case r.Lasts > 0 && r.Set.IsZero():
		return fault.Errorf(fault.Invalid, "only a value that is set can last for a time")
	}
	return cmp.Or(r.Set.Check(maxMetadata), r.Clear.Check(maxMetadata))
}

// UndoEdits takes away the edits that a target selects, whichever door they came
// through, and returns those that the caller may read. Putting ephemeral instances back needs no quorum.
func (n *Naming) UndoEdits(ctx context.Context, caller auth.Caller, target EditTarget) ([]naming.ListedEdit, error) {
	who, err := n.identifyOperator(ctx, caller)
	if err != nil {
		return nil, err
	}
	if target.Service == "" && target.Address == "" {
		return nil, fault.Errorf(fault.Invalid, "name a service or an address")
	}
	undone, at := n.editsOf(target, readableServices(who)), slices.Compact(editedLocations(n.editsOf(target, anyService)))
	if err := mayEdit(who, target.Target, at); err != nil {
		return nil, err
	}
	if len(at) == 0 {
		return nil, fault.Errorf(fault.NotFound, "nothing is edited at %v", target.Target)
	}
	return undone, n.service.Keep(onBehalf(ctx, publisher(caller, who)), at, naming.Keep{Undo: true})
}

// locationsOf returns the places of a target that have an instance or an edit.
func (n *Naming) locationsOf(target EditTarget) []naming.Location {
	at := editedLocations(n.editsOf(target, anyService))
	for _, key := range n.servicesOf(target.Target) {
		detail, _ := n.service.Detail(key)
		for _, listing := range detail.Instances {
			if l := (naming.Location{Service: key, Place: listing.Place}); target.selects(l) {
				at = append(at, l)
			}
		}
	}
	slices.SortFunc(at, naming.Location.Compare)
	return slices.Compact(at)
}

func editedLocations(edits []naming.ListedEdit) []naming.Location {
	at := make([]naming.Location, len(edits))
	for i, e := range edits {
		at[i] = e.Location
	}
	return at
}

func mayEdit(who auth.Principal, target Target, at []naming.Location) error {
	pairs := make([]naming.Pair, len(at))
	for i, l := range at {
		pairs[i] = l.Pair()
	}
	return mayOperate(who, target, pairs)
}
