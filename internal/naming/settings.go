package naming

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Settings stay until someone deletes their service, so their number has bounds.
const (
	maxConfiguredServices = 100_000
	maxConfiguredClusters = 256
)

// ServiceValues are what an operator sets on a service as a whole.
type ServiceValues struct {
	ProtectThreshold float64           `json:"protectThreshold"`
	Metadata         map[string]string `json:"metadata,omitempty"`
	Selector         string            `json:"selector,omitempty"`
}

// configure changes the values of a service, or one of its clusters.
type configure struct {
	Service catalog.ServiceKey `json:"service"`
	Create  bool               `json:"create,omitempty"`
	// Ephemeral is the kind of a service that has no stored record yet.
	Ephemeral bool                     `json:"ephemeral,omitempty"`
	Values    *ServiceValues           `json:"values,omitempty"`
	Cluster   string                   `json:"cluster,omitempty"`
	Settings  *catalog.ClusterSettings `json:"settings,omitempty"`
}

// CreateService makes a service without instances.
func (s *Service) CreateService(ctx context.Context, key catalog.ServiceKey, ephemeral bool, values ServiceValues) error {
	if _, exists := s.Summary(key); exists {
		return catalog.ErrServiceExists
	}
	return s.configure(ctx, catalog.Settings{}, configure{Service: key, Create: true, Ephemeral: ephemeral, Values: &values})
}

// UpdateService replaces the values of a service.
func (s *Service) UpdateService(ctx context.Context, key catalog.ServiceKey, values ServiceValues) error {
	return s.reconfigure(ctx, configure{Service: key, Values: &values})
}

// UpdateCluster replaces the settings of one cluster of a service.
func (s *Service) UpdateCluster(ctx context.Context, key catalog.ServiceKey, cluster string, settings catalog.ClusterSettings) error {
	return s.reconfigure(ctx, configure{Service: key, Cluster: cluster, Settings: &settings})
}

func (s *Service) reconfigure(ctx context.Context, c configure) error {
	summary, exists := s.Summary(c.Service)
	if !exists {
		return catalog.ErrServiceNotFound
	}
	c.Ephemeral = summary.Settings.Ephemeral
	return s.configure(ctx, summary.Settings, c)
}

func (s *Service) configure(ctx context.Context, before catalog.Settings, c configure) error {
	var configured int
	s.step(func() { configured = s.catalog.Configured() })
	if !before.Configured && configured >= maxConfiguredServices {
		return fault.Errorf(fault.TooLarge, "the limit of %d services with settings is reached: delete those that are not in use", maxConfiguredServices)
	}
	if _, known := before.Clusters[c.Cluster]; c.Settings != nil && !known && len(before.Clusters) >= maxConfiguredClusters {
		return fault.Errorf(fault.TooLarge, "the limit of %d clusters with settings in one service is reached", maxConfiguredClusters)
	}
	_, err := s.stored.configure(ctx, c)
	return err
}

func (s *Service) applyConfigure(tx durable.Tx, c configure) (none, error) {
	v, found, err := storedServices.Get(tx, c.Service.ID())
	switch {
	case err != nil:
		return none{}, err
	case found && c.Create:
		return none{}, catalog.ErrServiceExists
	case !found:
		v = storedService{Service: c.Service, Settings: catalog.Settings{Ephemeral: c.Ephemeral}}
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
			v.Settings.Clusters = map[string]catalog.ClusterSettings{}
		}
		v.Settings.Clusters[c.Cluster] = *c.Settings
	}
	tx.Record(serviceEvent(timeline.ServiceChanged, c.Service, causeOperator, c.String()))
	return none{}, s.storeService(tx, v)
}

func (c configure) String() string {
	switch {
	case c.Create:
		return "created"
	case c.Settings != nil:
		return fmt.Sprintf("cluster %s is checked by %s", c.Cluster, c.Settings.Check.Type)
	default:
		return fmt.Sprintf("protect threshold %v", c.Values.ProtectThreshold)
	}
}

func (s *Service) storeService(tx durable.Tx, v storedService) error {
	s.onCommit(tx, func() { s.catalog.SetSettings(v.Service, v.Settings) })
	return storedServices.Put(tx, v.Service.ID(), v)
}

// DeleteService removes a service that has no instances.
func (s *Service) DeleteService(ctx context.Context, key catalog.ServiceKey) error {
	summary, exists := s.Summary(key)
	if !exists {
		return catalog.ErrServiceNotFound
	}
	if summary.Addresses > 0 {
		return catalog.ErrServiceNotEmpty
	}
	_, err := s.stored.deleteService(ctx, key)
	return err
}

func (s *Service) applyDeleteService(tx durable.Tx, key catalog.ServiceKey) (none, error) {
	if hasStoredInstances(tx, key) {
		return none{}, catalog.ErrServiceNotEmpty
	}
	s.dropService(tx, key)
	tx.Record(serviceEvent(timeline.ServiceRemoved, key, causeOperator, ""))
	return none{}, nil
}

// applyTidyService removes an empty service, unless somebody has set it up since the leader looked.
func (s *Service) applyTidyService(tx durable.Tx, key catalog.ServiceKey) (none, error) {
	v, found, err := storedServices.Get(tx, key.ID())
	if !found || v.Settings.Configured || hasStoredInstances(tx, key) {
		return none{}, err
	}
	s.dropService(tx, key)
	tx.Record(cleaned(key))
	return none{}, nil
}

func hasStoredInstances(r durable.Reader, key catalog.ServiceKey) bool {
	for range r.Scan(string(storedInstances), key.ID()) {
		return true
	}
	return false
}

func (s *Service) dropService(tx durable.Tx, key catalog.ServiceKey) {
	storedServices.Delete(tx, key.ID())
	s.onCommit(tx, func() { s.catalog.Forget(key) })
}
