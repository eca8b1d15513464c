package xds

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	mcp "istio.io/api/mcp/v1alpha1"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/rollcall-registry/rollcall/discovery"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
)

// serviceEntries returns one per host and protocol: every endpoint of an entry
// serves all its ports.
func (st *stream) serviceEntries() (all []*resource) {
	for _, host := range st.opts.Model.Hosts() {
		for _, port := range host.Ports {
			all = append(all, model.Memo(host, memoKey{typeURL: "ServiceEntry", port: port.Port}, func() *resource {
				return serviceEntry(st.opts.IstioNamespace, host, port)
			}))
		}
	}
	return all
}

func serviceEntry(namespace string, host *model.Host, port discovery.Port) *resource {
	entry := &networking.ServiceEntry{
		Hosts: []string{host.Hostname}, Location: networking.ServiceEntry_MESH_INTERNAL, Resolution: networking.ServiceEntry_STATIC,
		Ports: []*networking.ServicePort{{Name: port.Name, Number: uint32(port.Port), Protocol: string(port.Protocol)}},
	}
	for _, e := range host.Endpoints(port) {
		entry.Endpoints = append(entry.Endpoints, &networking.WorkloadEntry{
			Address: e.Address, Ports: map[string]uint32{port.Name: uint32(e.Port)}, Weight: e.Weight, Labels: e.Labels, Locality: e.Locality.String(),
		})
	}
	if host.ByDNS && len(entry.GetEndpoints()) > 0 { // Without any, Istio would resolve the host itself.
		entry.Resolution = networking.ServiceEntry_DNS
	}
	name, body := fmt.Sprintf("%s/%s.%s", namespace, port.Name, strings.ToLower(host.Hostname)), pack(entry)
	return newResource(name, &mcp.Resource{Body: body, Metadata: &mcp.Metadata{
		Name: name, Version: digest(append([]byte(host.Key().ID()), body.GetValue()...)),
		// The oldest entry wins a contested host, so the time must be the same on every node.
		CreateTime:  timestamppb.New(time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)),
		Labels:      map[string]string{"registryType": "nacos"},
		Annotations: map[string]string{"rollcall/namespace": host.Namespace, "rollcall/group": host.Group, "rollcall/service": host.Name},
	}}, host)
}
