package naming

import (
	"context"
	"errors"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Health is the state of one persistent instance.
type Health struct {
	Pair
	Healthy bool `json:"healthy"`
	// Checked marks the verdict of a health check. It is dropped if the check was
	// turned off while it was on its way, since nothing would ever correct it.
	Checked bool `json:"checked,omitempty"`
	// MarkedDown is an operator's word, which outlasts a new registration.
	MarkedDown bool `json:"markedDown,omitempty"`
	// Evidence is what the check saw, for the timeline. A node of the first release knows only its English.
	Evidence string        `json:"evidence,omitempty"`
	Coded    message.Coded `json:"coded,omitzero"`
}

// CauseCheck marks the timeline's entries that a health check made.
const CauseCheck = "health-check"

// Kind is that of the event of a change to h.
func (h Health) Kind() timeline.Kind {
	if h.Healthy {
		return timeline.Healthy
	}
	return timeline.Unhealthy
}

func (h Health) event() timeline.Event {
	cause := causeOperator
	if h.Checked {
		cause = CauseCheck
	}
	return h.changed(h.Kind(), cause, message.Detail{Text: h.Evidence, Code: h.Coded.Code, Args: h.Coded.Args})
}

// RegisterPersistent stores an instance that outlives its client.
func (r *Instances) RegisterPersistent(ctx context.Context, key catalog.ServiceKey, instance catalog.Instance) error {
	if summary, exists := r.Summary(key); exists && summary.Settings.Ephemeral {
		return catalog.ErrServiceEphemeral
	}
	if err := read(r.registry, func() error { return r.checkQuota(key, 0, instance) }); err != nil {
		return err
	}
	return r.stored.putInstance(ctx, storedInstance{Service: key, Instance: instance})
}

func (r *Instances) applyPutInstance(tx *durable.Steps, v storedInstance) {
	if service, found := storedServices.Load(tx, v.Service.ID()); !found {
		r.storeService(tx, storedService{Service: v.Service})
	} else if service.Settings.Ephemeral {
		tx.Fail(catalog.ErrServiceEphemeral)
	}
	at := Pair{v.Service, v.Instance.Addr}
	tx.Record(at.changed(timeline.Registered, ephemeral.CauseRegistered, message.NewDetail("naming.persistent")))
	old, _ := storedInstances.Load(tx, at.id())
	if old.MarkedDown { // No log that a node without this rule applies has such a mark.
		v.MarkedDown, v.Instance.Healthy = true, false
	}
	r.storeInstance(tx, v)
}

func (r *Instances) storeInstance(tx *durable.Steps, v storedInstance) {
	r.onCommit(tx, func() { r.catalog.PutPersistent(v.Service, v.Instance) })
	storedInstances.Store(tx, Pair{v.Service, v.Instance.Addr}.id(), v)
}

// DeregisterPersistent removes a persistent instance with its edits and its drain,
// and reports whether there was one.
func (r *Instances) DeregisterPersistent(ctx context.Context, at Pair) (bool, error) {
	found, err := r.stored.removeInstance(ctx, at)
	if errors.Is(err, durable.ErrNotUpgraded) { // Then every edit is a temporary one.
		return r.stored.deleteInstance(ctx, at)
	}
	return found, err
}

func (r *Instances) applyRemoveInstance(tx *durable.Steps, at Pair) bool {
	v, found := storedInstances.Load(tx, at.id())
	if !found {
		return false
	}
	r.applyDeleteInstance(tx, at)
	l := Location{at.Service, v.Instance.Place}
	if old := loadEdits(tx, l); !old.isZero() {
		tx.Record(l.editEnded(ephemeral.CauseDeregistered, old.sum()))
		r.overrides.storeEdits(tx, l, edits{})
	}
	return true
}

func (r *Instances) applyDeleteInstance(tx *durable.Steps, at Pair) bool {
	_, found := storedInstances.Load(tx, at.id())
	if found {
		storedInstances.Delete(tx, at.id())
		storedDrains.Delete(tx, at.id())
		tx.Record(at.changed(timeline.Removed, ephemeral.CauseDeregistered, message.NewDetail("naming.persistent")))
		r.onCommit(tx, func() {
			r.catalog.DeletePersistent(at.Service, at.Addr)
			r.overrides.setDrain(at, nil)
		})
	}
	return found
}

// SetHealth stores the health of persistent instances, and returns those for
// which that was a change.
func (r *Instances) SetHealth(ctx context.Context, states []Health) ([]Health, error) {
	return r.stored.setHealth(ctx, states)
}

// MarkDown makes a persistent instance unhealthy until SetHealth says otherwise,
// also if it registers again, and returns it if it was healthy.
func (r *Instances) MarkDown(ctx context.Context, at Pair) ([]Health, error) {
	changed, err := r.stored.markDown(ctx, []Health{{Pair: at, MarkedDown: true}})
	if errors.Is(err, durable.ErrNotUpgraded) {
		return r.SetHealth(ctx, []Health{{Pair: at}})
	}
	return changed, err
}

func (r *Instances) applySetHealth(tx *durable.Steps, states []Health) (changed []Health) {
	for _, h := range states {
		v, found := storedInstances.Load(tx, h.id())
		service, _ := storedServices.Load(tx, h.Service.ID())
		unchecked := service.Settings.Cluster(v.Instance.Cluster).Check.Type == catalog.CheckNone
		differs := v.Instance.Healthy != h.Healthy
		if !found || h.Checked && unchecked || !differs && (v.MarkedDown || !h.MarkedDown) {
			continue
		}
		v.Instance.Healthy, v.MarkedDown = h.Healthy, h.MarkedDown
		r.storeInstance(tx, v)
		if differs {
			changed = append(changed, h)
			tx.Record(h.event())
		}
	}
	return changed
}
