package naming

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/durable"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

// Health is the state of one persistent instance.
type Health struct {
	Pair
	Healthy bool `json:"healthy"`
	// Checked marks the verdict of a health check. It is dropped if the check was
	// turned off while it was on its way, since nothing would ever correct it.
	Checked bool `json:"checked,omitempty"`
}

// RegisterPersistent stores an instance that outlives its client.
func (s *Service) RegisterPersistent(ctx context.Context, key registry.ServiceKey, instance registry.Instance) error {
	if summary, exists := s.Summary(key); exists && summary.Settings.Ephemeral {
		return registry.ErrServiceEphemeral
	}
	_, err := s.stored.putInstance(ctx, storedInstance{key, instance})
	return err
}

func (s *Service) applyPutInstance(tx durable.Tx, v storedInstance) (none, error) {
	service, found, err := storedServices.Get(tx, v.Service.ID())
	switch {
	case err != nil:
		return none{}, err
	case service.Settings.Ephemeral:
		return none{}, registry.ErrServiceEphemeral
	case !found:
		if err := s.storeService(tx, storedService{Service: v.Service}); err != nil {
			return none{}, err
		}
	}
	return none{}, s.storeInstance(tx, v)
}

func (s *Service) storeInstance(tx durable.Tx, v storedInstance) error {
	s.onCommit(tx, func() { s.catalog.PutPersistent(v.Service, v.Instance) })
	return storedInstances.Put(tx, Pair{v.Service, v.Instance.Addr}.id(), v)
}

// DeregisterPersistent removes a persistent instance, and reports whether there
// was one.
func (s *Service) DeregisterPersistent(ctx context.Context, at Pair) (bool, error) {
	return s.stored.deleteInstance(ctx, at)
}

func (s *Service) applyDeleteInstance(tx durable.Tx, at Pair) (bool, error) {
	_, found, err := storedInstances.Get(tx, at.id())
	if found {
		storedInstances.Delete(tx, at.id())
		storedDrains.Delete(tx, at.id())
		s.onCommit(tx, func() {
			s.catalog.DeletePersistent(at.Service, at.Addr)
			s.setDrain(at, nil)
		})
	}
	return found, err
}

// SetHealth stores the health of persistent instances, and returns those for
// which that was a change.
func (s *Service) SetHealth(ctx context.Context, states []Health) ([]Health, error) {
	return s.stored.setHealth(ctx, states)
}

func (s *Service) applySetHealth(tx durable.Tx, states []Health) (changed []Health, err error) {
	for _, h := range states {
		v, found, err := storedInstances.Get(tx, h.id())
		if err != nil {
			return nil, err
		}
		service, _, err := storedServices.Get(tx, h.Service.ID())
		if err != nil {
			return nil, err
		}
		unchecked := service.Settings.Cluster(v.Instance.Cluster).Check.Type == registry.CheckNone
		if !found || v.Instance.Healthy == h.Healthy || h.Checked && unchecked {
			continue
		}
		v.Instance.Healthy = h.Healthy
		if err := s.storeInstance(tx, v); err != nil {
			return nil, err
		}
		changed = append(changed, h)
	}
	return changed, nil
}
