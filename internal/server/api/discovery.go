package api

import (
	"context"
	"encoding/json"

	"github.com/rollcall-registry/rollcall/discovery"
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

type hostInput struct {
	Hostname string `query:"hostname" required:"true"`
}

type instancesInput struct {
	Hostname string `query:"hostname" required:"true"`
	Port     int    `query:"port" required:"true" doc:"A port of the service, not of its instances."`
	Labels   string `query:"labels" default:"[]" doc:"A JSON array of label sets, of which an instance must match one."`
}

type ipInput struct {
	IP string `query:"ip" required:"true"`
}

type foundService struct {
	Service *discovery.Service `json:"service,omitempty" doc:"Absent for an unknown host."`
}

func (s *Server) discoveryRoutes() {
	type model = discovery.ServiceDiscovery
	discover(s, "services", "mesh-services", "List the host names of the mesh",
		func(ctx context.Context, d model, _ *struct{}) ([]*discovery.Service, error) { return d.Services(ctx) })
	discover(s, "service", "mesh-service", "Show the service behind a host name",
		func(ctx context.Context, d model, in *hostInput) (foundService, error) {
			service, err := d.GetService(ctx, in.Hostname)
			return foundService{service}, err
		})
	discover(s, "instances", "mesh-instances", "List the instances behind a port of a host",
		func(ctx context.Context, d model, in *instancesInput) ([]discovery.ServiceInstance, error) {
			var labels discovery.LabelSets
			if err := json.Unmarshal([]byte(in.Labels), &labels); err != nil {
				return nil, fault.Errorf(fault.Invalid, `labels must be JSON such as [{"zone":"a"}]: %v`, err)
			}
			return d.InstancesByPort(ctx, in.Hostname, in.Port, labels)
		})
	discover(s, "proxy/instances", "mesh-proxy-instances", "List the instances beside a proxy",
		func(ctx context.Context, d model, in *ipInput) ([]discovery.ServiceInstance, error) {
			return d.GetProxyServiceInstances(ctx, discovery.Proxy{IP: in.IP})
		})
	discover(s, "proxy/locality", "mesh-proxy-locality", "Show where a proxy runs",
		func(ctx context.Context, d model, in *ipInput) (discovery.Locality, error) {
			return d.GetProxyLocality(ctx, discovery.Proxy{IP: in.IP})
		})
	discover(s, "management-ports", "mesh-management-ports", "List the ports of an address that a proxy must leave alone",
		func(ctx context.Context, d model, in *ipInput) ([]discovery.Port, error) {
			return d.ManagementPorts(ctx, in.IP)
		})
	discover(s, "health-checks", "mesh-health-checks", "List the health checks of an address",
		func(ctx context.Context, d model, in *ipInput) ([]discovery.Probe, error) {
			return d.WorkloadHealthCheckInfo(ctx, in.IP)
		})
}

// discover adds the route of one method of ServiceDiscovery.
func discover[I, O any](s *Server, path, id, summary string, ask func(context.Context, discovery.ServiceDiscovery, *I) (O, error)) {
	route := Route{Pattern: "GET /discovery/" + path, Access: Filtered, ForApplications: true, ID: id, Summary: summary}
	handle(s, route, func(ctx context.Context, caller auth.Caller, in *I) (out O, err error) {
		model, err := s.ops.Mesh.Discovery(ctx, caller)
		if err != nil {
			return out, err
		}
		return ask(ctx, model, in)
	})
}
