package naming

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// A change that takes an ephemeral instance out, or puts it back, is deferred
// when the log cannot take it. It then travels as a freeze does, with every
// heartbeat and into the journal, and each node lays it over what is stored. The
// next leader stores it, once: the log has the last stamp that it took of each node.
const (
	// writeTimeout is how long such a change tries the log first.
	writeTimeout = 3 * time.Second
	// maxDeferredBytes bounds the changes that one node defers, about 1,500 of them.
	// Their ends may take as much again.
	maxDeferredBytes = 512 << 10
)

// A change is a command for one place. One of the first four fields is set.
type change struct {
	Edit    *editCommand `json:"edit,omitempty"`
	Save    *saveCommand `json:"keep,omitempty"`
	Drain   *Drained     `json:"drain,omitempty"`
	Undrain *Drained     `json:"undrain,omitempty"`

	// node, stamp and encoded are those of the Deferred that it came in.
	node    peer.ID
	stamp   clock.Stamp
	encoded []byte
}

func (c change) equal(o change) bool {
	return c.node == o.node && c.stamp == o.stamp && bytes.Equal(c.encoded, o.encoded)
}

// location is false for a change that this version does not know.
func (c change) location() (Location, bool) {
	switch {
	case c.Edit != nil && len(c.Edit.Targets) == 1:
		return Location{c.Edit.Service, c.Edit.Targets[0].Place}, true
	case c.Save != nil && len(c.Save.Targets) == 1:
		return c.Save.Targets[0].Location, true
	case c.Drain != nil || c.Undrain != nil:
		return cmp.Or(c.Drain, c.Undrain).location(), true
	}
	return Location{}, false
}

// over returns what the change makes of the edits of its place.
func (c change) over(e edits) edits {
	switch {
	case c.Edit != nil:
		e.temporary = c.Edit.result(e.temporary, c.Edit.Targets[0])
	case c.Save != nil:
		e = c.Save.result(e, c.Save.Targets[0])
	}
	return e
}

// deferrals are the deferred changes of all nodes, as far as this one has heard.
type deferrals struct {
	// all is in the order of the stamps. It is replaced, never changed, so news can share it.
	// Invariant: with a change of some node, it has each earlier one that is not stored.
	all []ephemeral.Deferred
	// at has what all says, for each place.
	at map[Location][]change
	// stored is the stamp of the last change that the log has taken, for each node.
	stored map[peer.ID]clock.Stamp
	// journaled is the stamp of the last news in the journal.
	journaled clock.Stamp
}

// writeOrDefer calls write, which stores the changes. If the log cannot take them
// now and they are all for ephemeral instances, it defers them instead.
func (o *Overrides) writeOrDefer(ctx context.Context, write func(context.Context) error, changes []change) error {
	persistent := read(o.registry, func() bool {
		return slices.ContainsFunc(changes, func(c change) bool { l, _ := c.location(); return o.isPersistent(l.Service) })
	})
	// A node that is out of service, as one whose cluster was replaced, might never pass them on.
	if persistent || !o.opts.Loaded() {
		return write(ctx)
	}
	var err error
	if o.opts.Log.Sync(ctx) {
		bounded, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		err = o.storeDeferred(bounded)
		if err == nil || errors.Is(err, durable.ErrNotUpgraded) { // They came first.
			err = write(bounded)
		}
		if err == nil || errors.Is(err, durable.ErrNotUpgraded) || fault.KindOf(err) != fault.Unavailable && bounded.Err() == nil {
			return err
		}
	}
	refusal := o.deferChanges(ctx, changes, maxDeferredBytes)
	if refusal != nil && errors.Is(err, durable.ErrInDoubt) {
		return err
	}
	return refusal
}

// deferChanges puts changes in force and on the timeline, and returns once a restart would keep them.
func (o *Overrides) deferChanges(ctx context.Context, changes []change, maxBytes int) (err error) {
	if len(changes) == 0 {
		return nil
	}
	self, size := o.opts.Net.Self().ID, 0
	added := make([]ephemeral.Deferred, len(changes))
	for i, c := range changes {
		added[i].Node = self
		added[i].Change, err = json.Marshal(c)
		if err != nil {
			return err
		}
	}
	var last clock.Stamp
	o.update(func() {
		for _, d := range slices.Concat(o.deferred.all, added) {
			if d.Node == self {
				size += d.Size()
			}
		}
		if size > maxBytes {
			err = durable.ErrNoQuorum.With("naming.too-many-deferred")
			return
		}
		for i, c := range changes {
			last = o.ephemeral.Stamp()
			added[i].Stamp = last
			l, _ := c.location()
			for _, event := range c.events(l, o.edits[l].inForce) {
				o.opts.Events.Record(durable.OriginOf(ctx).Sign(event))
			}
		}
		o.adoptDeferred(added)
	})
	if err == nil && o.opts.Journal != nil {
		o.await(ctx, writeTimeout, func() bool { return o.deferred.journaled >= last })
	}
	return err
}

// adoptDeferred merges changes that were made here, heard of or read from the journal.
func (o *Overrides) adoptDeferred(heard []ephemeral.Deferred) {
	var fresh []ephemeral.Deferred
	for _, d := range heard {
		i, known := slices.BinarySearchFunc(o.deferred.all, d, ephemeral.Deferred.Compare)
		if d.Stamp > o.deferred.stored[d.Node] && (!known || len(d.Change) == 0 && len(o.deferred.all[i].Change) > 0) {
			fresh = append(fresh, d)
		}
	}
	if len(fresh) > 0 {
		all := slices.Concat(fresh, o.deferred.all) // Of two copies the first stays: the one that is overruled.
		slices.SortStableFunc(all, ephemeral.Deferred.Compare)
		o.setDeferred(slices.CompactFunc(all, func(a, b ephemeral.Deferred) bool { return a.Compare(b) == 0 }))
	}
}

// setDeferred puts changes in force in the place of the present ones, less those
// that are stored or overruled.
func (o *Overrides) setDeferred(all []ephemeral.Deferred) {
	before := o.deferred.at
	o.deferred.all, o.deferred.at = nil, map[Location][]change{}
	for _, d := range all {
		if d.Stamp <= o.deferred.stored[d.Node] {
			continue
		}
		if c, l, ok := decodeChange(d); ok {
			rest, overruled := o.remainder(c, l)
			if rest == nil {
				d.Change = nil
			} else {
				if overruled {
					d.Change, _ = json.Marshal(rest) // It has been decoded from JSON.
				}
				rest.encoded = d.Change
				o.deferred.at[l] = append(o.deferred.at[l], *rest)
			}
		}
		o.deferred.all = append(o.deferred.all, d)
	}
	for l, changes := range before {
		if len(o.deferred.at[l]) == 0 {
			o.refreshAfter(changes[0], l)
		}
	}
	for l, changes := range o.deferred.at {
		if !slices.EqualFunc(changes, before[l], change.equal) {
			o.refreshAfter(changes[0], l)
		}
	}
}

func (o *Overrides) refreshAfter(c change, l Location) {
	if c.Drain != nil || c.Undrain != nil {
		o.refreshDrain(l.Pair())
	} else {
		o.refreshEdits(l)
	}
}

func decodeChange(d ephemeral.Deferred) (c change, l Location, ok bool) {
	if durable.Unmarshal(d.Change, &c) == nil {
		l, ok = c.location()
	}
	c.node, c.stamp = d.Node, d.Stamp
	return c, l, ok
}

// storeDeferred hands the deferred changes to the log. Any node may, at any time.
func (o *Overrides) storeDeferred(ctx context.Context) error {
	all := read(o.registry, func() []ephemeral.Deferred { return o.deferred.all })
	if len(all) == 0 {
		return nil
	}
	return o.stored.storeDeferred(ctx, all)
}

// A backdated Tx applies a change as of the time at which it was deferred, which
// is also when it went on the timeline.
type backdated struct {
	durable.Tx
	time time.Time
}

func (tx backdated) Time() time.Time    { return tx.time }
func (backdated) Record(timeline.Event) {}

// storedStamp is the last deferred change of a node that the log has taken.
type storedStamp struct {
	Node  peer.ID     `json:"node"`
	Stamp clock.Stamp `json:"stamp"`
}

func (o *Overrides) applyDeferred(tx *durable.Steps, all []ephemeral.Deferred) {
	var taken []storedStamp
	for _, d := range all {
		if last, _ := storedStamps.Load(tx, string(d.Node)); d.Stamp > last.Stamp {
			taken = append(taken, storedStamp{d.Node, d.Stamp})
			tx.Fail(o.applyChange(tx.Tx, d))
			storedStamps.Store(tx, string(d.Node), storedStamp{d.Node, d.Stamp})
		}
	}
	o.onCommit(tx, func() { o.noteStored(taken) })
}

func (o *Overrides) applyChange(now durable.Tx, d ephemeral.Deferred) error {
	tx := &durable.Steps{Tx: backdated{now, d.Stamp.Time()}}
	switch c, _, ok := decodeChange(d); {
	case !ok:
	case c.Edit != nil:
		o.applyEdit(tx, *c.Edit)
	case c.Save != nil:
		o.applySave(tx, *c.Save)
	case c.Drain != nil:
		o.applyDrain(tx, []Drained{*c.Drain})
	default:
		o.applyUndrain(tx, []undraining{{Drained: *c.Undrain}})
	}
	return tx.Err
}

// noteStored drops the deferred changes that the log has taken.
func (o *Overrides) noteStored(stamps []storedStamp) {
	for _, last := range stamps {
		o.deferred.stored[last.Node] = last.Stamp
		o.ephemeral.Stamper.Observe(last.Stamp) // A node that lost its journal must not stamp below it.
	}
	o.setDeferred(o.deferred.all)
}
