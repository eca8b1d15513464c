package naming

import (
	"cmp"
	"context"

	"github.com/rollcall-registry/rollcall/internal/durable"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

// ServiceValues are what an operator sets on a service as a whole.
type ServiceValues struct {
	ProtectThreshold float64           `json:"protectThreshold"`
	Metadata         map[string]string `json:"metadata,omitempty"`
	Selector         string            `json:"selector,omitempty"`
}

// configure changes the values of a service, or one of its clusters.
type configure struct {
	Service registry.ServiceKey `json:"service"`
	Create  bool                `json:"create,omitempty"`
	// Ephemeral is the kind of a service that has no stored record yet.
	Ephemeral bool                      `json:"ephemeral,omitempty"`
	Values    *ServiceValues            `json:"values,omitempty"`
	Cluster   string                    `json:"cluster,omitempty"`
	Settings  *registry.ClusterSettings `json:"settings,omitempty"`
}

// CreateService makes a service without instances.
func (s *Service) CreateService(ctx context.Context, key registry.ServiceKey, ephemeral bool, values ServiceValues) error {
	if _, exists := s.Summary(key); exists {
		return registry.ErrServiceExists
	}
	_, err := s.stored.configure(ctx, configure{Service: key, Create: true, Ephemeral: ephemeral, Values: &values})
	return err
}

// UpdateService replaces the values of a service.
func (s *Service) UpdateService(ctx context.Context, key registry.ServiceKey, values ServiceValues) error {
	return s.reconfigure(ctx, configure{Service: key, Values: &values})
}

// UpdateCluster replaces the settings of one cluster of a service.
func (s *Service) UpdateCluster(ctx context.Context, key registry.ServiceKey, cluster string, settings registry.ClusterSettings) error {
	return s.reconfigure(ctx, configure{Service: key, Cluster: cluster, Settings: &settings})
}

func (s *Service) reconfigure(ctx context.Context, c configure) error {
	summary, exists := s.Summary(c.Service)
	if !exists {
		return registry.ErrServiceNotFound
	}
	c.Ephemeral = summary.Settings.Ephemeral
	_, err := s.stored.configure(ctx, c)
	return err
}

func (s *Service) applyConfigure(tx durable.Tx, c configure) (none, error) {
	v, found, err := storedServices.Get(tx, c.Service.ID())
	switch {
	case err != nil:
		return none{}, err
	case found && c.Create:
		return none{}, registry.ErrServiceExists
	case !found:
		v = storedService{Service: c.Service, Settings: registry.Settings{Ephemeral: c.Ephemeral}}
	}
	v.Settings.Configured = true
	if c.Values != nil {
		v.Settings.ProtectThreshold, v.Settings.Metadata, v.Settings.Selector = c.Values.ProtectThreshold, c.Values.Metadata, c.Values.Selector
		since := map[string]uint64{}
		for _, alias := range v.Settings.Aliases() {
			since[alias] = cmp.Or(v.Settings.AliasSince[alias], tx.Index())
		}
		v.Settings.AliasSince = since
	}
	if c.Settings != nil {
		if v.Settings.Clusters == nil {
			v.Settings.Clusters = map[string]registry.ClusterSettings{}
		}
		v.Settings.Clusters[c.Cluster] = *c.Settings
	}
	return none{}, s.storeService(tx, v)
}

func (s *Service) storeService(tx durable.Tx, v storedService) error {
	s.onCommit(tx, func() { s.catalog.SetSettings(v.Service, v.Settings) })
	return storedServices.Put(tx, v.Service.ID(), v)
}

// DeleteService removes a service that has no instances.
func (s *Service) DeleteService(ctx context.Context, key registry.ServiceKey) error {
	summary, exists := s.Summary(key)
	if !exists {
		return registry.ErrServiceNotFound
	}
	if summary.Addresses > 0 {
		return registry.ErrServiceNotEmpty
	}
	_, err := s.stored.deleteService(ctx, key)
	return err
}

func (s *Service) applyDeleteService(tx durable.Tx, key registry.ServiceKey) (none, error) {
	for range tx.Scan(string(storedInstances), key.ID()) {
		return none{}, registry.ErrServiceNotEmpty
	}
	storedServices.Delete(tx, key.ID())
	s.onCommit(tx, func() { s.catalog.Forget(key) })
	return none{}, nil
}
