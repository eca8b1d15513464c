package ops

import (
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// registering is the Spec of what an application does to its own instances.
var registering = Spec{Access: Write, ForApplications: true, ephemeral: true}

// ServiceInstance is an instance of a service.
type ServiceInstance struct {
	catalog.ServiceKey
	Instance catalog.Instance
}

// Register registers an instance that belongs to no connection: a persistent
// one, or an ephemeral one that must send heartbeats.
var Register = declareServiceChange(registering, func(c call, key catalog.ServiceKey, in ServiceInstance) error {
	instance, err := in.Instance.Clean(c.Naming.Limits.MetadataBytes)
	switch {
	case err != nil:
		return err
	case instance.Ephemeral:
		return c.Naming.Instances.RegisterBeating(c.Context, c.publisher(), key, instance)
	}
	return c.Naming.Instances.RegisterPersistent(c.asSession(), key, instance)
})

// ServiceAddress is the ephemeral or the persistent instance at an address.
type ServiceAddress struct {
	catalog.ServiceKey
	Addr      catalog.Addr
	Ephemeral bool
}

// Deregister undoes Register. It succeeds if there is nothing of that kind.
var Deregister = declareServiceChange(registering, func(c call, key catalog.ServiceKey, in ServiceAddress) error {
	if err := in.Addr.Check(); err != nil {
		return err
	}
	at := naming.Pair{Service: key, Addr: in.Addr}
	if in.Ephemeral {
		return c.Naming.Instances.DeregisterBeating(c.Context, c.publisher(), at)
	}
	_, err := c.Naming.Instances.DeregisterPersistent(c.asSession(), at)
	return err
})

// Heartbeat is a sign of life of the instance at an address. Full is nil in a light one.
type Heartbeat struct {
	catalog.ServiceKey
	Addr catalog.Addr
	Full *catalog.Instance
}

// Beat renews the lease of an instance. A full heartbeat registers one that is unknown.
var Beat = declareOnService(registering, func(c call, key catalog.ServiceKey, in Heartbeat) (naming.Beat, error) {
	if in.Addr.IP == "" && in.Full == nil {
		return naming.Beat{}, nil // It names no instance, so none is known.
	}
	err := in.Addr.Check()
	if err == nil && in.Full != nil {
		instance := *in.Full
		instance.Addr, instance.Ephemeral, instance.Healthy, instance.Enabled = in.Addr, true, true, true
		instance, err = instance.Clean(c.Naming.Limits.MetadataBytes)
		in.Full = &instance
	}
	if err != nil {
		return naming.Beat{}, err
	}
	return c.Naming.Instances.Beat(c.Context, c.publisher(), naming.Pair{Service: key, Addr: in.Addr}, in.Full)
})

// Polling asks for a service's list. With a UDPPort, changes are pushed to Sink.
type Polling struct {
	catalog.ServiceKey
	Clusters string
	UDPPort  int
	Sink     naming.Sink
}

// Poll returns a service's list to a client without a connection.
var Poll = declareOnService(readList, func(c call, key catalog.ServiceKey, in Polling) (naming.List, error) {
	return c.Naming.Subscribers.Poll(naming.Poll{
		Service: key, Clusters: in.Clusters, UDPPort: in.UDPPort, Sink: in.Sink, Client: c.caller.Client, Allowed: c.readableServices(),
	})
})

// HealthChange says whether a persistent instance is healthy.
type HealthChange struct {
	catalog.ServiceKey
	Place   catalog.Place
	Healthy bool
	// MarkDown makes it unhealthy in a way that a new registration does not take back.
	MarkDown bool
}

// SetHealth is for a cluster that has no health check.
var SetHealth = declareServiceChange(Spec{Access: Operate}, func(c call, key catalog.ServiceKey, in HealthChange) error {
	place, err := in.Place.Clean()
	summary, _ := c.Naming.Instances.Summary(key)
	switch at := (naming.Pair{Service: key, Addr: place.Addr}); {
	case err != nil:
	case summary.Settings.Cluster(place.Cluster).Check.Type != catalog.CheckNone:
		err = catalog.ErrCheckRunning
	case in.MarkDown:
		_, err = c.Naming.Instances.MarkDown(c, at)
	default:
		_, err = c.Naming.Instances.SetHealth(c, []naming.Health{{Pair: at, Healthy: in.Healthy}})
	}
	return err
})
