package ops

import (
	"cmp"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// CountServices counts the instances of each service that ListServices returns.
var CountServices = declareOnRegistry(Spec{
	Access: Filtered, Route: "GET /services", ID: "list-services", Summary: "List services, with counts of their instances",
}, func(c call, in ServiceFilter) ([]inspect.ServiceOverview, error) {
	services, err := ListServices.run(c, in)
	overview := []inspect.ServiceOverview{}
	for detail := range c.Naming.Instances.Details(services) {
		overview = append(overview, inspect.Overview(detail))
	}
	return overview, err
})

// BrowseServices searches the services that the caller may read.
var BrowseServices = declareOnRegistry(Spec{Access: Filtered}, func(c call, in inspect.BrowseServices) (inspect.ServiceList, error) {
	return c.Fleet.Browse(c, in, c.readableServices()), nil
})

// ServiceName names a service in the API.
type ServiceName struct {
	Scope
	Service string `query:"service" required:"true" arg:"" doc:"The service's name."`
}

// Clean returns the key of the service.
func (n ServiceName) Clean() (catalog.ServiceKey, error) {
	return catalog.ServiceKey{Namespace: n.Namespace, Group: n.Group, Name: n.Service}.Clean()
}

// ShowService asks every node about a service that exists.
var ShowService = declareOnService(Spec{
	Access: Read, Route: "GET /services/show", ID: "show-service", Summary: "Show a service's instances and its subscribers on all nodes",
}, func(c call, key catalog.ServiceKey, _ ServiceName) (inspect.ServiceReport, error) {
	if _, exists := c.Naming.Instances.Summary(key); !exists {
		return inspect.ServiceReport{}, catalog.ErrServiceNotFound.With("services.no-such", key)
	}
	return c.Inspector.Report(c, key), nil
})

// ShowCalls says who calls a service and what it calls. The service may be gone.
var ShowCalls = declareOnService(Spec{Access: Filtered}, func(c call, key, _ catalog.ServiceKey) (inspect.Calls, error) {
	if err := c.who.Operate(auth.Read, naming.ResourceOf(key)); err != nil {
		return inspect.Calls{}, err
	}
	return c.Fleet.Calls(c, key, c.readableServices()), nil
})

// ListSubscribers asks every node for the subscribers of a service.
var ListSubscribers = declareOnService(Spec{Access: Filtered}, func(c call, key, _ catalog.ServiceKey) (all []naming.Subscriber, _ error) {
	if err := c.who.Operate(auth.Read, naming.ResourceOf(key)); err != nil {
		return nil, err
	}
	for _, reply := range c.Naming.Inspect(c, naming.Question{Service: key}) {
		all = append(all, reply.Answer.Subscribers...)
	}
	return all, nil
})

// Explaining is the request of Explain.
type Explaining struct {
	naming.Target
	Since Duration `query:"since" default:"1h" doc:"How far to look back."`
}

// Explain answers "why did it go?".
var Explain = declareOnRegistry(Spec{
	Access: Filtered, Route: "GET /explain", ID: "explain", Summary: "Explain the state and the recent past of a service or an address",
	Description: "Works without a quorum, and for a service that is gone.",
}, func(c call, in Explaining) (inspect.Explanation, error) {
	if in.Service != "" {
		key, invalid := in.Key().Clean()
		if err := cmp.Or(invalid, c.who.Require(auth.Read, naming.ResourceOf(key))); err != nil {
			return inspect.Explanation{}, err
		}
	}
	return c.Inspector.Explain(c, in.Target, in.Since.Duration, c.readableServices(), func(e timeline.Event) bool { return maySee(c.who, e) })
})

// ListLags returns the services that have slow subscribers, of those that the caller may read.
var ListLags = declareOnRegistry(Spec{Access: Filtered}, func(c call, _ None) ([]naming.Lag, error) {
	return c.Fleet.Lags(c, c.readableServices()), nil
})

// Trend returns the cluster's last hour.
var Trend = declareOnRegistry(Spec{Access: Admin}, func(c call, _ None) ([]inspect.Sample, error) { return c.Fleet.Trend(c), nil })

// InstanceTrend returns the last hour of the instances that the caller may read.
var InstanceTrend = declareOnRegistry(Spec{Access: Filtered}, func(c call, _ None) ([]inspect.Sample, error) {
	return c.Fleet.InstanceTrend(c.readableServices()), nil
})

// HasLeader reports whether this node can take durable writes. It is no secret.
func (o *Ops) HasLeader() bool { return o.domain.Cluster.HasLeader() }

// RegistryStats returns this node's figures, which name nothing.
var RegistryStats = declareOnRegistry(Spec{Access: Filtered, ForApplications: true}, func(c call, _ None) (naming.Stats, error) {
	return c.Naming.Stats(), nil
})
