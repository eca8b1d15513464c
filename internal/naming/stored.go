package naming

import (
	"cmp"
	"context"
	"strconv"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// The durable part of the registry. Every key starts with the service's ID.
const (
	storedServices   durable.Bucket[storedService]  = "naming-services"
	storedInstances  durable.Bucket[storedInstance] = "naming-instances"
	storedEdits      durable.Bucket[storedEdit]     = "naming-edits"
	storedDrains     durable.Bucket[Drained]        = "naming-drains"
	storedSavedEdits durable.Bucket[storedSaved]    = "naming-kept-edits"
	// storedStamps alone is by node.
	storedStamps durable.Bucket[storedStamp] = "naming-deferred"
)

type storedService struct {
	Service  catalog.ServiceKey `json:"service"`
	Settings catalog.Settings   `json:"settings"`
}

type storedInstance struct {
	Service  catalog.ServiceKey `json:"service"`
	Instance catalog.Instance   `json:"instance"`
	// MarkedDown is set while an operator's word keeps it unhealthy.
	MarkedDown bool `json:"markedDown,omitempty"`
}

// id keeps the IP as it was spelt, as the catalog does.
func (p Pair) id() string { return p.Service.ID() + p.Addr.IP + ":" + strconv.Itoa(p.Addr.Port) }

// commands propose the durable changes.
type commands struct {
	putInstance                    func(context.Context, storedInstance) error
	deleteInstance, removeInstance func(context.Context, Pair) (bool, error)
	setHealth, markDown            func(context.Context, []Health) ([]Health, error)

	configure                   func(context.Context, configure) error
	deleteService, cleanService func(context.Context, catalog.ServiceKey) error
	setSwitch                   func(context.Context, SwitchChange) (bool, error)

	edit          func(context.Context, editCommand) error
	saveEdit      func(context.Context, saveCommand) error
	expireEdits   func(context.Context, []Location) error
	await         func(context.Context, []importWait) error
	drain         func(context.Context, []Drained) error
	undrain       func(context.Context, []undraining) ([]Pair, error)
	storeDeferred func(context.Context, []ephemeral.Deferred) error
}

func (s *Service) registerCommands(log durable.Log) {
	log.OnLoad(s.load)
	s.registry.stored = commands{
		putInstance:    command(log, "naming.put-instance", s.Instances.applyPutInstance),
		deleteInstance: answered(log, "naming.delete-instance", s.Instances.applyDeleteInstance),
		removeInstance: answered(log, "naming.remove-instance", s.Instances.applyRemoveInstance),
		setHealth:      answered(log, "naming.set-health", s.Instances.applySetHealth),
		markDown:       answered(log, "naming.mark-down", s.Instances.applySetHealth),
		configure:      withoutResult(durable.Revised(log, "naming.configure", "naming.configure-seen", inSteps(s.Settings.applyConfigure), configure.unconditional)),
		deleteService:  command(log, "naming.delete-service", s.Settings.applyDeleteService),
		cleanService:   command(log, "naming.tidy-service", s.Settings.applyCleanService),
		setSwitch:      durable.Command(log, "naming.set-switch", s.Settings.applySetSwitch),
		edit:           command(log, "naming.edit", s.Overrides.applyEdit),
		saveEdit:       command(log, "naming.keep-edit", s.Overrides.applySave),
		expireEdits:    command(log, "naming.expire-edits", s.Overrides.applyExpire),
		await:          command(log, "naming.await", s.Overrides.applyAwait),
		drain:          command(log, "naming.drain", s.Overrides.applyDrain),
		undrain:        answered(log, "naming.undrain", s.Overrides.applyUndrain),
		storeDeferred:  command(log, "naming.store-deferred", s.Overrides.applyDeferred),
	}
	durable.Command(log, "naming.set-pace", s.Settings.applySetSwitch) // Only nodes of the first release propose it.
}

// answered is durable.Command for a command that is applied in steps.
func answered[C, R any](log durable.Log, kind string, apply func(*durable.Steps, C) R) func(context.Context, C) (R, error) {
	return durable.Command(log, kind, func(tx durable.Tx, c C) (R, error) {
		steps := &durable.Steps{Tx: tx}
		result := apply(steps, c)
		return result, steps.Err
	})
}

// command is answered for one without a result.
func command[C any](log durable.Log, kind string, apply func(*durable.Steps, C)) func(context.Context, C) error {
	return withoutResult(durable.Command(log, kind, inSteps(apply)))
}

func inSteps[C any](apply func(*durable.Steps, C)) func(durable.Tx, C) (struct{}, error) {
	return func(tx durable.Tx, c C) (struct{}, error) {
		steps := &durable.Steps{Tx: tx}
		apply(steps, c)
		return struct{}{}, steps.Err
	}
}

func withoutResult[C any](propose func(context.Context, C) (struct{}, error)) func(context.Context, C) error {
	return func(ctx context.Context, c C) error {
		_, err := propose(ctx, c)
		return err
	}
}

// storeUnless stores a value, or deletes its key if the value is empty.
func storeUnless[V any](tx *durable.Steps, empty bool, bucket durable.Bucket[V], key string, value V) {
	if empty {
		bucket.Delete(tx, key)
	} else {
		bucket.Store(tx, key, value)
	}
}

// load replaces the durable part of the catalog in one step, so that no
// subscriber sees it half built.
func (s *Service) load(r durable.Reader) error {
	services, errServices := storedServices.List(r, "")
	instances, errInstances := storedInstances.List(r, "")
	edits, errEdits := storedEdits.List(r, "")
	saved, errSaved := storedSavedEdits.List(r, "")
	waits, errWaits := storedImportWaits.List(r, "")
	stamps, errStamps := storedStamps.List(r, "")
	drains, errDrains := storedDrains.List(r, "")
	switches, errSwitches := readSwitches(r)
	if err := cmp.Or(errServices, errInstances, errEdits, errSaved, errWaits, errStamps, errDrains, errSwitches); err != nil {
		return err
	}
	o := s.Overrides
	o.update(func() {
		s.Settings.setSwitches(switches)
		o.forgetStored()
		for _, v := range services {
			o.catalog.SetSettings(v.Service, v.Settings)
		}
		for _, v := range instances {
			o.catalog.PutPersistent(v.Service, v.Instance)
		}
		for _, v := range edits {
			o.changeEdits(v.Location, func(p *editedPlace) { p.stored.temporary = v.Edit })
		}
		for _, v := range saved {
			o.changeEdits(v.Location, func(p *editedPlace) { p.stored.saved = v.Edits })
		}
		for _, v := range waits {
			o.setAwaited(v)
		}
		for _, v := range drains {
			o.setDrain(v.Pair, &v.Drain)
		}
		o.noteStored(stamps)
	})
	s.Subscribers.resumeDenied()
	return nil
}

func (o *Overrides) forgetStored() {
	for summary := range o.catalog.Services {
		if !summary.Stored {
			continue
		}
		for _, l := range o.catalog.Listings(summary.Key) {
			o.catalog.DeletePersistent(summary.Key, l.Addr)
		}
		o.catalog.Forget(summary.Key)
	}
	for l := range o.edits {
		o.changeEdits(l, func(p *editedPlace) { *p = editedPlace{} })
	}
	for pair := range o.storedDrains {
		o.setDrain(pair, nil)
	}
}
