package naming

import (
	"cmp"
	"context"
	"math"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Settings stay until someone deletes their service, so their number has bounds.
const (
	maxConfiguredServices = 100_000
	maxConfiguredClusters = 256
)

// Settings changes what operators set up: services, their clusters, and the switches.
type Settings struct{ *registry }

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
	// Seen, if given, is the Version that the values or the cluster's check must still have.
	Seen string `json:"seen,omitempty"`
}

var errSettingsChanged = fault.New(fault.Conflict, "naming.settings-changed")

func (c configure) outdatedBy(now catalog.Settings) bool {
	if c.Settings != nil {
		return c.Seen != "" && c.Seen != now.Cluster(c.Cluster).Check.Version()
	}
	return c.Seen != "" && c.Seen != now.Version()
}

func (c configure) unconditional() (configure, bool) {
	conditional := c.Seen != ""
	c.Seen = ""
	return c, conditional
}

// CreateService makes a service without instances.
func (s *Settings) CreateService(ctx context.Context, key catalog.ServiceKey, ephemeral bool, values ServiceValues) error {
	return s.configure(ctx, configure{Service: key, Create: true, Ephemeral: ephemeral, Values: &values})
}

// UpdateService replaces the values of a service.
func (s *Settings) UpdateService(ctx context.Context, key catalog.ServiceKey, values ServiceValues) error {
	return s.UpdateSeenService(ctx, key, values, "")
}

// UpdateSeenService is UpdateService, unless seen is given and no longer the Version of the values.
func (s *Settings) UpdateSeenService(ctx context.Context, key catalog.ServiceKey, values ServiceValues, seen string) error {
	return s.configure(ctx, configure{Service: key, Values: &values, Seen: seen})
}

// UpdateSeenCluster is UpdateCluster, unless seen is given and no longer the Version of the check.
func (s *Settings) UpdateSeenCluster(ctx context.Context, key catalog.ServiceKey, cluster string, settings catalog.ClusterSettings, seen string) error {
	return s.configure(ctx, configure{Service: key, Cluster: cluster, Settings: &settings, Seen: seen})
}

// UpdateCluster replaces the settings of one cluster of a service.
func (s *Settings) UpdateCluster(ctx context.Context, key catalog.ServiceKey, cluster string, settings catalog.ClusterSettings) error {
	return s.UpdateSeenCluster(ctx, key, cluster, settings, "")
}

func (s *Settings) configure(ctx context.Context, c configure) error {
	summary, exists := s.summary(c.Service)
	before := summary.Settings
	_, knownCluster := before.Clusters[c.Cluster]
	switch {
	case c.Create && exists:
		return catalog.ErrServiceExists
	case !c.Create && !exists:
		return catalog.ErrServiceNotFound
	case c.outdatedBy(before): // During an upgrade the log does not ask again.
		return errSettingsChanged
	case !before.Configured && read(s.registry, s.catalog.Configured) >= maxConfiguredServices:
		return fault.New(fault.TooLarge, "naming.too-many-services", maxConfiguredServices)
	case c.Settings != nil && !knownCluster && len(before.Clusters) >= maxConfiguredClusters:
		return fault.New(fault.TooLarge, "naming.too-many-clusters", maxConfiguredClusters)
	case exists:
		c.Ephemeral = before.Ephemeral
	default:
		if err := s.checkServiceQuota(c.Service); err != nil {
			return err
		}
	}
	return s.stored.configure(ctx, c)
}

func (s *Settings) applyConfigure(tx *durable.Steps, c configure) {
	v, found := storedServices.Load(tx, c.Service.ID())
	switch {
	case found && c.Create:
		tx.Fail(catalog.ErrServiceExists)
	case c.outdatedBy(v.Settings):
		tx.Fail(errSettingsChanged)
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
	tx.Record(serviceEvent(timeline.ServiceChanged, c.Service, causeOperator, c.detail()))
	s.storeService(tx, v)
}

func (c configure) detail() message.Detail {
	switch {
	case c.Create:
		return message.NewDetail("naming.service-created")
	case c.Settings != nil:
		return message.NewDetail("naming.cluster-checked", c.Cluster, c.Settings.Check.Type)
	default:
		return message.NewDetail("naming.protect-threshold", c.Values.ProtectThreshold)
	}
}

func (r *registry) storeService(tx *durable.Steps, v storedService) {
	r.onCommit(tx, func() { r.catalog.SetSettings(v.Service, v.Settings) })
	storedServices.Store(tx, v.Service.ID(), v)
}

// DeleteService removes a service that has no instances.
func (s *Settings) DeleteService(ctx context.Context, key catalog.ServiceKey) error {
	summary, exists := s.summary(key)
	if !exists {
		return catalog.ErrServiceNotFound
	}
	if summary.Addresses > 0 {
		return catalog.ErrServiceNotEmpty
	}
	return s.stored.deleteService(ctx, key)
}

func (s *Settings) applyDeleteService(tx *durable.Steps, key catalog.ServiceKey) {
	if hasStoredInstances(tx, key) {
		tx.Fail(catalog.ErrServiceNotEmpty)
	}
	s.dropService(tx, key)
	tx.Record(serviceEvent(timeline.ServiceRemoved, key, causeOperator, message.Detail{}))
}

// applyCleanService removes an empty service, unless somebody has set it up since the leader looked.
func (s *Settings) applyCleanService(tx *durable.Steps, key catalog.ServiceKey) {
	if v, found := storedServices.Load(tx, key.ID()); found && !v.Settings.Configured && !hasStoredInstances(tx, key) {
		s.dropService(tx, key)
		tx.Record(cleaned(key))
	}
}

func hasStoredInstances(r durable.Reader, key catalog.ServiceKey) bool {
	for range r.Scan(string(storedInstances), key.ID()) {
		return true
	}
	return false
}

func (s *Settings) dropService(tx *durable.Steps, key catalog.ServiceKey) {
	storedServices.Delete(tx, key.ID())
	s.onCommit(tx, func() { s.catalog.Forget(key) })
}

// CheckValues refuses values that a service may not have.
func (l Limits) CheckValues(values ServiceValues) error {
	if math.IsNaN(values.ProtectThreshold) || math.IsInf(values.ProtectThreshold, 0) {
		return fault.New(fault.Invalid, "services.bad-threshold")
	}
	if len(values.Selector) > l.MetadataBytes {
		return fault.New(fault.TooLarge, "services.long-selector", l.MetadataBytes)
	}
	return catalog.CheckMetadata(values.Metadata, l.MetadataBytes)
}
