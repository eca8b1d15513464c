// Package discovery is the registry as a service mesh sees it, in the model of
// Istio Pilot's ServiceDiscovery: host names with ports, and the instances behind
// them. Rollcall derives its xDS, Istio and DNS answers from this model, and
// [Remote] asks a server for it.
package discovery

import (
	"context"
	"slices"
)

// ServiceDiscovery answers questions about services and workloads. What is
// unknown gives an empty result; an error means that there is no answer.
// Callers must not change what they get.
type ServiceDiscovery interface {
	// Services returns every service, in the order of their host names.
	Services(ctx context.Context) ([]*Service, error)
	// GetService returns the service with that host name, in any case, or nil.
	GetService(ctx context.Context, hostname string) (*Service, error)
	// InstancesByPort returns the instances behind a port of a service that match
	// labels. The port is the service's, not the one that instances listen on.
	InstancesByPort(ctx context.Context, hostname string, port int, labels LabelSets) ([]ServiceInstance, error)
	// GetProxyServiceInstances returns the instances at the proxy's address: one
	// for each service and port beside a sidecar, without aliases, and none for a
	// gateway.
	GetProxyServiceInstances(ctx context.Context, proxy Proxy) ([]ServiceInstance, error)
	// GetProxyLocality returns the locality of the instances at the proxy's
	// address, or else the one that the proxy gives.
	GetProxyLocality(ctx context.Context, proxy Proxy) (Locality, error)
	// ManagementPorts returns the ports at an address that carry no service's
	// traffic, and that a transparent proxy must leave alone.
	ManagementPorts(ctx context.Context, ip string) ([]Port, error)
	// WorkloadHealthCheckInfo returns the health checks that an address expects.
	WorkloadHealthCheckInfo(ctx context.Context, ip string) ([]Probe, error)
}

// Protocol is what is spoken on a port.
type Protocol string

// The protocols. TCP stands for all others.
const (
	HTTP Protocol = "HTTP"
	GRPC Protocol = "GRPC"
	TCP  Protocol = "TCP"
)

// Port is a named port.
type Port struct {
	Name     string   `json:"name"`
	Port     int      `json:"port"`
	Protocol Protocol `json:"protocol"`
}

// Service is a host name with ports. A service of the registry has one, and
// another for each alias.
type Service struct {
	Hostname string `json:"hostname"`
	Ports    []Port `json:"ports"`
	// ByDNS is true if the addresses of its endpoints are host names.
	ByDNS bool `json:"byDns,omitempty"`

	// Namespace, Group and Name are what the registry calls it.
	Namespace string `json:"namespace"`
	Group     string `json:"group"`
	Name      string `json:"name"`
}

// Locality is where a workload runs.
type Locality struct {
	Region  string `json:"region,omitempty"`
	Zone    string `json:"zone,omitempty"`
	Subzone string `json:"subzone,omitempty"`
}

// String returns region/zone/subzone, or "" if nothing is known.
func (l Locality) String() string {
	if l == (Locality{}) {
		return ""
	}
	return l.Region + "/" + l.Zone + "/" + l.Subzone
}

// Endpoint is a place that takes calls.
type Endpoint struct {
	Address string `json:"address"`
	Port    int    `json:"port"`
	// Weight is at least 1, and 100 for the registry's weight of 1.
	Weight   uint32   `json:"weight"`
	Locality Locality `json:"locality,omitzero"`
	Labels   Labels   `json:"labels"`
}

// ServiceInstance ties an endpoint to one port of a service.
type ServiceInstance struct {
	Service     *Service `json:"service"`
	ServicePort Port     `json:"servicePort"`
	Endpoint    Endpoint `json:"endpoint"`
}

// Labels are pairs of a name and a value.
type Labels map[string]string

// LabelSets select the endpoints that have all pairs of any one set. No sets at
// all select every endpoint.
type LabelSets []Labels

// Match reports whether an endpoint with labels is selected.
func (s LabelSets) Match(labels Labels) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(set Labels) bool {
		for name, want := range set {
			if have, ok := labels[name]; !ok || have != want {
				return false
			}
		}
		return true
	})
}

// Proxy is a sidecar or a gateway, as it describes itself.
type Proxy struct {
	IP       string   `json:"ip"`
	Locality Locality `json:"locality,omitzero"`
}

// Probe is a health check: an HTTP GET of Path, or a connection if Path is empty.
type Probe struct {
	Port int    `json:"port"`
	Path string `json:"path,omitempty"`
}
