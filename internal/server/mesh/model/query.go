package model

import (
	"cmp"
	"context"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/discovery"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// Discovery returns the model of the services that visible accepts. It never fails.
func (m *Model) Discovery(visible func(catalog.ServiceKey) bool) discovery.ServiceDiscovery {
	return query{m, visible}
}

type query struct {
	m       *Model
	visible func(catalog.ServiceKey) bool
}

func (q query) Services(context.Context) ([]*discovery.Service, error) {
	services := []*discovery.Service{}
	for _, host := range q.m.sorted(func(h *Host) bool { return q.visible(h.Key()) }) {
		services = append(services, &host.Service)
	}
	return services, nil
}

func (q query) host(name string) *Host {
	q.m.lock()
	defer q.m.mu.Unlock()
	if host := q.m.hosts[strings.ToLower(name)]; host != nil && q.visible(host.Key()) {
		return host
	}
	return nil
}

func (q query) GetService(_ context.Context, hostname string) (*discovery.Service, error) {
	if host := q.host(hostname); host != nil {
		return &host.Service, nil
	}
	return nil, nil
}

func (q query) InstancesByPort(_ context.Context, hostname string, port int, labels discovery.LabelSets) ([]discovery.ServiceInstance, error) {
	host := q.host(hostname)
	if host == nil {
		return []discovery.ServiceInstance{}, nil
	}
	return host.instances(func(p discovery.Port, e discovery.Endpoint) bool { return p.Port == port && labels.Match(e.Labels) }), nil
}

func (h *Host) instances(keep func(discovery.Port, discovery.Endpoint) bool) []discovery.ServiceInstance {
	instances := []discovery.ServiceInstance{}
	for _, port := range h.Ports {
		for _, endpoint := range h.Endpoints(port) {
			if keep(port, endpoint) {
				instances = append(instances, discovery.ServiceInstance{Service: &h.Service, ServicePort: port, Endpoint: endpoint})
			}
		}
	}
	return instances
}

// A workload is one instance at an address, with its service.
type workload struct {
	catalog.Instance
	entry *entry
}

// at returns what is registered at an address, and the first host of each service there.
func (q query) at(ip string) (address string, workloads []workload, hosts []*Host) {
	address, _ = canonical(ip)
	q.m.lock()
	defer q.m.mu.Unlock()
	for e := range q.m.byAddress[address] {
		if !q.visible(e.key) {
			continue
		}
		for _, instance := range e.workloads[address] {
			workloads = append(workloads, workload{instance, e})
		}
		if i := slices.IndexFunc(e.hosts, func(h *Host) bool { return q.m.hosts[strings.ToLower(h.Hostname)] == h }); i >= 0 {
			hosts = append(hosts, e.hosts[i])
		}
	}
	slices.SortStableFunc(workloads, func(a, b workload) int { return a.entry.key.Compare(b.entry.key) })
	slices.SortFunc(hosts, func(a, b *Host) int { return cmp.Compare(a.Hostname, b.Hostname) })
	return address, workloads, hosts
}

func (q query) GetProxyServiceInstances(_ context.Context, proxy discovery.Proxy) ([]discovery.ServiceInstance, error) {
	address, _, hosts := q.at(proxy.IP)
	instances := []discovery.ServiceInstance{}
	for _, host := range hosts {
		instances = append(instances, host.instances(func(_ discovery.Port, e discovery.Endpoint) bool { return e.Address == address })...)
	}
	return instances, nil
}

func (q query) GetProxyLocality(_ context.Context, proxy discovery.Proxy) (discovery.Locality, error) {
	_, workloads, _ := q.at(proxy.IP)
	for _, w := range workloads {
		if locality := localityOf(w.Instance); locality != (discovery.Locality{}) {
			return locality, nil
		}
	}
	return proxy.Locality, nil
}

// managementPort is the one that Spring Cloud Alibaba registers, or 0.
func (w workload) managementPort() int {
	if port, err := strconv.Atoi(w.Metadata.Get("management.port")); err == nil && port > 0 && port <= math.MaxUint16 {
		return port
	}
	return 0
}

func (q query) ManagementPorts(_ context.Context, ip string) ([]discovery.Port, error) {
	_, workloads, _ := q.at(ip)
	taken := map[int]bool{0: true}
	for _, w := range workloads {
		taken[w.Port] = true
	}
	ports := []discovery.Port{}
	for _, w := range workloads {
		if port := w.managementPort(); !taken[port] {
			ports, taken[port] = append(ports, discovery.Port{Name: "management", Port: port, Protocol: discovery.HTTP}), true
		}
	}
	return ports, nil
}

func (q query) WorkloadHealthCheckInfo(_ context.Context, ip string) ([]discovery.Probe, error) {
	_, workloads, _ := q.at(ip)
	probes := []discovery.Probe{}
	for _, w := range workloads {
		probes = append(probes, w.probes()...)
	}
	slices.SortFunc(probes, func(a, b discovery.Probe) int {
		return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Path, b.Path))
	})
	return slices.Compact(probes), nil
}

// probes are Spring's actuator, if the instance says that it has one, and
// Rollcall's own check of a persistent instance.
func (w workload) probes() (probes []discovery.Probe) {
	prefix, base := w.Metadata.Get("management.context-path"), w.Metadata.Get("management.endpoints.web.base-path")
	if w.managementPort() != 0 || prefix+base != "" || w.Metadata.Get("preserved.register.source") == "SPRING_CLOUD" {
		probes = append(probes, discovery.Probe{Port: cmp.Or(w.managementPort(), w.Port), Path: path.Join("/", prefix, cmp.Or(base, "actuator"), "health")})
	}
	check := w.entry.settings.Cluster(w.Cluster).Check
	if check.UseInstancePort {
		check.Port = w.Port
	}
	switch {
	case w.Ephemeral:
	case check.Type == catalog.CheckHTTP:
		probes = append(probes, discovery.Probe{Port: check.Port, Path: "/" + strings.TrimPrefix(check.Path, "/")})
	case check.Type == catalog.CheckTCP:
		probes = append(probes, discovery.Probe{Port: check.Port})
	}
	return probes
}
