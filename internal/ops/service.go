package ops

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// ServiceFilter selects services by namespace and group.
type ServiceFilter struct {
	Namespace string `query:"namespace" doc:"Blank for all."`
	Group     string `query:"group" doc:"Blank for all."`
}

// ListServices returns, in order, the services that the caller may read.
var ListServices = declareOnRegistry(Spec{Access: Filtered, ForApplications: true}, func(c call, in ServiceFilter) ([]catalog.Summary, error) {
	if err := auth.RequireList(c.who, in.Namespace); err != nil {
		return nil, err
	}
	services := slices.DeleteFunc(c.Naming.Instances.Services(in.Namespace), func(s catalog.Summary) bool {
		return !browse.AnyOr(in.Group, s.Key.Group) || !c.who.Can(auth.Read, naming.ResourceOf(s.Key))
	})
	for i := range services {
		hidePasswords(&services[i].Settings)
	}
	return services, nil
})

// ListInstances is ListServices with the instances of each, which it reads as they are asked for.
var ListInstances = declareOnRegistry(Spec{Access: Filtered, ForApplications: true}, func(c call, in ServiceFilter) (iter.Seq[naming.Detail], error) {
	services, err := ListServices.run(c, in)
	return func(yield func(naming.Detail) bool) {
		for detail := range c.Naming.Instances.Details(services) {
			hidePasswords(&detail.Settings)
			if !yield(detail) {
				return
			}
		}
	}, err
})

// GetService returns one service with all its instances and who claims them.
var GetService = declareOnService(Spec{Access: Read, ForApplications: true}, func(c call, key, _ catalog.ServiceKey) (naming.Detail, error) {
	detail, exists := c.Naming.Instances.Detail(key)
	if !exists {
		return naming.Detail{}, catalog.ErrServiceNotFound.With("services.no-such", key)
	}
	hidePasswords(&detail.Settings)
	return detail, nil
})

func hidePasswords(settings *catalog.Settings) {
	settings.Clusters = maps.Clone(settings.Clusters)
	for name, cluster := range settings.Clusters {
		cluster.Check.Password = ""
		settings.Clusters[name] = cluster
	}
}

// ServiceSettings are the protect threshold, metadata and selector of a service.
type ServiceSettings struct {
	catalog.ServiceKey
	Values naming.ServiceValues
	// Ephemeral is decided when the service is created.
	Ephemeral bool
	// Seen, if given, is the Version that the settings must still have.
	Seen string
}

// CreateService makes a service without instances.
var CreateService = declareServiceChange(Spec{Access: Operate}, func(c call, key catalog.ServiceKey, in ServiceSettings) error {
	if err := c.Naming.Limits.CheckValues(in.Values); err != nil {
		return err
	}
	return c.Naming.Settings.CreateService(c, key, in.Ephemeral, in.Values)
})

// UpdateService replaces the settings of a service.
var UpdateService = declareServiceChange(Spec{Access: Operate}, func(c call, key catalog.ServiceKey, in ServiceSettings) error {
	if err := c.Naming.Limits.CheckValues(in.Values); err != nil {
		return err
	}
	return c.Naming.Settings.UpdateSeenService(c, key, in.Values, in.Seen)
})

// DeleteService removes a service that has no instances.
var DeleteService = declareServiceChange(Spec{Access: Operate}, func(c call, key, _ catalog.ServiceKey) error {
	return c.Naming.Settings.DeleteService(c, key)
})

// ClusterUpdate is the health check and metadata of one cluster of a service.
type ClusterUpdate struct {
	catalog.ServiceKey
	Cluster  string
	Settings catalog.ClusterSettings
	// OnlyCheck keeps the cluster's metadata. Nobody can read a check's password, so
	// a blank one then keeps that of the same user. It also refuses a request that only Nacos would take.
	OnlyCheck bool
	// Seen, if given, is the Version that the check must still have.
	Seen string
}

// UpdateCluster replaces the settings of a cluster.
var UpdateCluster = declareServiceChange(Spec{Access: Operate}, func(c call, key catalog.ServiceKey, in ClusterUpdate) error {
	s := in.Settings
	if in.OnlyCheck {
		if err := s.Check.CheckRequest(); err != nil {
			return err
		}
		summary, _ := c.Naming.Instances.Summary(key)
		old := summary.Settings.Cluster(in.Cluster)
		s.Metadata = old.Metadata
		if s.Check.Type == old.Check.Type && s.Check.User == old.Check.User {
			s.Check.Password = cmp.Or(s.Check.Password, old.Check.Password)
		}
	}
	if err := cmp.Or(catalog.CheckCluster(in.Cluster), s.Check.Check(), catalog.CheckMetadata(s.Metadata, c.Naming.Limits.MetadataBytes)); err != nil {
		return err
	}
	return c.Naming.Settings.UpdateSeenCluster(c, key, in.Cluster, s, in.Seen)
})

// Switches returns the registry's switches, which name nothing and are no secret.
func (o *Ops) Switches() naming.Switches { return o.domain.Naming.Settings.Switches() }

// SetSwitch changes a switch for the whole cluster.
var SetSwitch = declareChange(Spec{Access: Admin}, func(c call, in naming.SwitchChange) error {
	_, err := c.Naming.Settings.SetSwitch(c, in)
	return err
})

// TrySwitch is SetSwitch for this node alone.
var TrySwitch = declareChange(Spec{Access: Admin}, func(c call, in naming.SwitchChange) error {
	changed, err := c.Naming.Settings.TrySwitch(in)
	if changed {
		c.recordEvent(timeline.SwitchChanged, "", message.NewDetail("services.on-this-node", in.Event().Detail))
	}
	return err
})
