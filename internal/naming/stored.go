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
	storedServices  durable.Bucket[storedService]  = "naming-services"
	storedInstances durable.Bucket[storedInstance] = "naming-instances"
	storedEdits     durable.Bucket[PlacedEdit]     = "naming-edits"
	storedDrains    durable.Bucket[Drained]        = "naming-drains"
	storedKeptEdits durable.Bucket[storedKept]     = "naming-kept-edits"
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

type none = struct{}

type commands struct {
	putInstance    func(context.Context, storedInstance) (none, error)
	deleteInstance func(context.Context, Pair) (bool, error)
	setHealth      func(context.Context, []Health) ([]Health, error)
	configure      func(context.Context, configure) (none, error)
	deleteService  func(context.Context, catalog.ServiceKey) (none, error)
	edit           func(context.Context, editCommand) (none, error)
	await          func(context.Context, []awaited) (none, error)
	drain          func(context.Context, []Drained) (none, error)
	undrain        func(context.Context, []undraining) ([]Pair, error)
	setSwitch      func(context.Context, SwitchChange) (bool, error)
	// setPace is a command apart, since not every node that knows switches knows paces.
	setPace func(context.Context, SwitchChange) (bool, error)

	removeInstance func(context.Context, Pair) (bool, error)
	markDown       func(context.Context, []Health) ([]Health, error)
	tidyService    func(context.Context, catalog.ServiceKey) (none, error)
	keep           func(context.Context, keepCommand) (none, error)
	expireEdits    func(context.Context, []Location) (none, error)
	storeDeferred  func(context.Context, []ephemeral.Deferred) (none, error)
}

func (s *Service) registerCommands(log durable.Log) commands {
	log.OnLoad(s.load)
	return commands{
		putInstance:    durable.Command(log, "naming.put-instance", s.applyPutInstance),
		deleteInstance: durable.Command(log, "naming.delete-instance", s.applyDeleteInstance),
		setHealth:      durable.Command(log, "naming.set-health", s.applySetHealth),
		configure:      durable.Command(log, "naming.configure", s.applyConfigure),
		deleteService:  durable.Command(log, "naming.delete-service", s.applyDeleteService),
		edit:           durable.Command(log, "naming.edit", s.applyEdit),
		await:          durable.Command(log, "naming.await", s.applyAwait),
		drain:          durable.Command(log, "naming.drain", s.applyDrain),
		undrain:        durable.Command(log, "naming.undrain", s.applyUndrain),
		setSwitch:      durable.Command(log, "naming.set-switch", s.applySetSwitch),
		setPace:        durable.Command(log, "naming.set-pace", s.applySetSwitch),
		removeInstance: durable.Command(log, "naming.remove-instance", s.applyRemoveInstance),
		markDown:       durable.Command(log, "naming.mark-down", s.applySetHealth),
		tidyService:    durable.Command(log, "naming.tidy-service", s.applyTidyService),
		keep:           durable.Command(log, "naming.keep-edit", s.applyKeep),
		expireEdits:    durable.Command(log, "naming.expire-edits", s.applyExpire),
		storeDeferred:  durable.Command(log, "naming.store-deferred", s.applyDeferred),
	}
}

// onCommit mirrors a stored change in memory.
func (s *Service) onCommit(tx durable.Tx, f func()) { tx.AfterCommit(func() { s.step(f) }) }

// load replaces the durable part of the catalog in one step, so that no
// subscriber sees it half built.
func (s *Service) load(r durable.Reader) error {
	services, errServices := storedServices.List(r, "")
	instances, errInstances := storedInstances.List(r, "")
	edits, errEdits := storedEdits.List(r, "")
	kept, errKept := storedKeptEdits.List(r, "")
	waits, errWaits := storedAwaited.List(r, "")
	stamps, errStamps := storedStamps.List(r, "")
	drains, errDrains := storedDrains.List(r, "")
	switches, errSwitches := readSwitches(r)
	if err := cmp.Or(errServices, errInstances, errEdits, errKept, errWaits, errStamps, errDrains, errSwitches); err != nil {
		return err
	}
	s.lock()
	defer s.unlock()
	s.setSwitches(switches)
	s.forgetStored()
	for _, v := range services {
		s.catalog.SetSettings(v.Service, v.Settings)
	}
	for _, v := range instances {
		s.catalog.PutPersistent(v.Service, v.Instance)
	}
	for _, v := range edits {
		s.changeEdits(v.Location, func(p *editedPlace) { p.stored.passing = v.Edit })
	}
	for _, v := range kept {
		s.changeEdits(v.Location, func(p *editedPlace) { p.stored.kept = v.Edits })
	}
	for _, v := range waits {
		s.setAwaited(v)
	}
	for _, v := range drains {
		s.setDrain(v.Pair, &v.Drain)
	}
	for _, v := range stamps {
		s.noteStored(v)
	}
	s.setDeferred(s.deferred.all)
	return nil
}

func (s *Service) forgetStored() {
	for summary := range s.catalog.Services() {
		if !summary.Stored {
			continue
		}
		for _, l := range s.catalog.Listings(summary.Key) {
			s.catalog.DeletePersistent(summary.Key, l.Addr)
		}
		s.catalog.Forget(summary.Key)
	}
	for l := range s.edits.all {
		s.changeEdits(l, func(p *editedPlace) { *p = editedPlace{} })
	}
	for pair := range s.storedDrains {
		s.setDrain(pair, nil)
	}
}
