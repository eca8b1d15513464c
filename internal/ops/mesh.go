package ops

import (
	"encoding/json"

	"github.com/rollcall-registry/rollcall/discovery"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming"
)

// The requests of the operations below.
type (
	// MeshHost names a host of the mesh.
	MeshHost struct {
		Hostname string `query:"hostname" required:"true"`
	}
	// MeshPort selects instances behind a port of a host.
	MeshPort struct {
		MeshHost
		Port   int    `query:"port" required:"true" doc:"A port of the service, not of its instances."`
		Labels string `query:"labels" default:"[]" doc:"A JSON array of label sets, of which an instance must match one."`
	}
	// MeshAddress names a workload or its proxy.
	MeshAddress struct {
		IP string `query:"ip" required:"true"`
	}
)

// FoundService is the result of MeshService.
type FoundService struct {
	Service *discovery.Service `json:"service,omitempty" doc:"Absent for an unknown host."`
}

// The methods of discovery.ServiceDiscovery, on the services that the caller may read.
var (
	MeshServices = declareDiscovery("services", "mesh-services", "List the host names of the mesh",
		func(c call, d discovery.ServiceDiscovery, _ None) ([]*discovery.Service, error) { return d.Services(c) })
	MeshService = declareDiscovery("service", "mesh-service", "Show the service behind a host name",
		func(c call, d discovery.ServiceDiscovery, in MeshHost) (FoundService, error) {
			service, err := d.GetService(c, in.Hostname)
			return FoundService{service}, err
		})
	MeshInstances = declareDiscovery("instances", "mesh-instances", "List the instances behind a port of a host",
		func(c call, d discovery.ServiceDiscovery, in MeshPort) ([]discovery.ServiceInstance, error) {
			var labels discovery.LabelSets
			if err := json.Unmarshal([]byte(in.Labels), &labels); err != nil {
				return nil, fault.New(fault.Invalid, "mesh.bad-labels")
			}
			return d.InstancesByPort(c, in.Hostname, in.Port, labels)
		})
	MeshProxyInstances = declareDiscovery("proxy/instances", "mesh-proxy-instances", "List the instances beside a proxy",
		func(c call, d discovery.ServiceDiscovery, in MeshAddress) ([]discovery.ServiceInstance, error) {
			return d.GetProxyServiceInstances(c, discovery.Proxy{IP: in.IP})
		})
	MeshProxyLocality = declareDiscovery("proxy/locality", "mesh-proxy-locality", "Show where a proxy runs",
		func(c call, d discovery.ServiceDiscovery, in MeshAddress) (discovery.Locality, error) {
			return d.GetProxyLocality(c, discovery.Proxy{IP: in.IP})
		})
	MeshManagementPorts = declareDiscovery("management-ports", "mesh-management-ports", "List the ports of an address that a proxy must leave alone",
		func(c call, d discovery.ServiceDiscovery, in MeshAddress) ([]discovery.Port, error) {
			return d.ManagementPorts(c, in.IP)
		})
	MeshHealthChecks = declareDiscovery("health-checks", "mesh-health-checks", "List the health checks of an address",
		func(c call, d discovery.ServiceDiscovery, in MeshAddress) ([]discovery.Probe, error) {
			return d.WorkloadHealthCheckInfo(c, in.IP)
		})
)

func declareDiscovery[In, Out any](path, id, summary string, ask func(call, discovery.ServiceDiscovery, In) (Out, error)) Operation[In, Out] {
	spec := Spec{Access: Filtered, ForApplications: true, Route: "GET /discovery/" + path, ID: id, Summary: summary}
	return declareOnRegistry(spec, func(c call, in In) (out Out, _ error) {
		if !c.Naming.Instances.Listable() {
			return out, naming.ErrRefilling
		}
		return ask(c, c.Discovery(c.readableServices()), in)
	})
}
