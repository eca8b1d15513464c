package console

import (
	"cmp"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/edits"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (c *call) editTarget() edits.Target {
	return edits.Target{Target: c.instanceTarget(), Cluster: c.place().Cluster}
}

// edits lists those of all services, since one whose instances are all away is in no other list.
func (c *call) edits() error {
	list, err := do(c, ops.ListEdits, edits.Target{Target: naming.Target{Namespace: c.param("ns")}})
	return c.page(err, "edits", c.t("edits.title"), view{"Edits": pageOf(c, "page", list)})
}

// editTerms are the choices of how long an edit lasts.
func (c *call) editTerms() []option {
	return append([]option{{Value: "0s", Label: c.t("edits.until-undone")}}, c.durations(15*time.Minute, time.Hour, 8*time.Hour, 24*time.Hour, 7*24*time.Hour)...)
}

// saveEdit leads to the instance's page, which shows when the edit ends.
func (c *call) saveEdit(set, cleared catalog.Edit) error {
	lasts, err := typed(c, "lasts", "edits.lasts", clock.ParseDuration)
	if set.IsZero() {
		lasts = 0
	}
	if err == nil {
		_, err = do(c, ops.SaveEdit, edits.Request{Target: c.editTarget(), Set: set, Clear: cleared, Lasts: lasts})
	}
	return c.backToInstance(err, "done.saved")
}

// editInstance replaces the operator's weight and metadata. A disabled instance stays so.
func (c *call) editInstance() error {
	listing, _, err := c.listing()
	weight, badWeight := typed(c, "weight", "col.weight", parseFloat)
	metadata, badMetadata := c.metadata()
	if err := cmp.Or(err, badWeight, badMetadata); err != nil {
		return err
	}
	if listing == nil {
		return c.errorf(fault.NotFound, "instance.left")
	}
	if err := c.stillAsSeen(seenEdit(listing.Edit)); err != nil {
		return err
	}
	set, shown := catalog.Edit{Metadata: metadata}, catalog.Edit{Weight: listing.Edit.Weight, Metadata: listing.Edit.Metadata}
	if c.checked("weight") {
		set.Weight = &weight
	}
	cleared := shown.Without(set)
	// The form sends back what it showed. Beside a change, that keeps the end which it has.
	if changed := set.Beyond(shown.Apply(catalog.Instance{Weight: -1})); !changed.IsZero() || !cleared.IsZero() {
		set = changed
	}
	return c.saveEdit(set, cleared)
}

func (c *call) askDisable() (confirmation, error) {
	q, err := askWithdrawal("disable.ask", "disable.effect", "instance.disable")(c)
	q.Fields = []field{{Name: "lasts", Label: c.t("edits.lasts"), Options: c.editTerms()}}
	return q, err
}

func (c *call) askUndo() (confirmation, error) {
	key, place := c.serviceKey(), c.place()
	if err := c.needChange(naming.ResourceOf(key)); err != nil {
		return confirmation{}, err
	}
	list, err := do(c, ops.ListEdits, c.editTarget())
	q := confirmation{
		Title: c.t("undo.ask", place.Addr, key.Name), Button: c.t("edits.undo"), Back: c.link("/instance", key, place), Effects: []string{c.t("undo.effect")},
	}
	var undone []catalog.Edit
	for _, e := range list {
		q.Items, undone = append(q.Items, item{Name: c.say(e.Edit), Note: e.Actor}), append(undone, e.Edit)
	}
	q.Basis = fingerprint(undone)
	return q, err
}
