package xds

import (
	"fmt"
	"strings"
	"time"

	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpoint "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	upstream "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	envoytype "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rollcall-registry/rollcall/discovery"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
)

// memoKey names one encoding of one port of a host.
type memoKey struct {
	typeURL   string
	port      int
	proxyless bool
}

// clusterName is spelt as Istio and Nacos spell it.
func clusterName(host *model.Host, port discovery.Port) string {
	return fmt.Sprintf("outbound|%d||%s", port.Port, host.Hostname)
}

// target is the inverse of clusterName. It returns nil for an unknown cluster.
func (st *stream) target(name string) (*model.Host, discovery.Port) {
	number, hostname, _ := strings.Cut(strings.TrimPrefix(name, "outbound|"), "||")
	if host, port := st.authority(hostname + ":" + number); host != nil && clusterName(host, port) == name {
		return host, port
	}
	return nil, discovery.Port{}
}

func fromADS() *core.ConfigSource {
	return &core.ConfigSource{ResourceApiVersion: core.ApiVersion_V3, ConfigSourceSpecifier: &core.ConfigSource_Ads{Ads: &core.AggregatedConfigSource{}}}
}

func socketAddress(address string, port int) *core.Address {
	return &core.Address{Address: &core.Address_SocketAddress{SocketAddress: &core.SocketAddress{
		Address: address, PortSpecifier: &core.SocketAddress_PortValue{PortValue: uint32(port)},
	}}}
}

func (st *stream) clusters() (all []*resource) {
	for _, host := range st.opts.Model.Hosts() {
		for _, port := range host.Ports {
			all = append(all, st.clusterOf(host, port))
		}
	}
	return all
}

func (st *stream) cluster(name string) *resource {
	if host, port := st.target(name); host != nil {
		return st.clusterOf(host, port)
	}
	return nil
}

func (st *stream) clusterOf(host *model.Host, port discovery.Port) *resource {
	return model.Memo(host, memoKey{clusterType, port.Port, st.proxyless}, func() *resource {
		name, endpoints := clusterName(host, port), host.Endpoints(port)
		c := &cluster.Cluster{
			Name: name, ConnectTimeout: durationpb.New(5 * time.Second),
			// The registry has decided who is healthy, its protect threshold included.
			CommonLbConfig: &cluster.Cluster_CommonLbConfig{HealthyPanicThreshold: &envoytype.Percent{}},
		}
		if port.Protocol == discovery.GRPC {
			c.TypedExtensionProtocolOptions = http2()
		}
		if !host.ByDNS || len(endpoints) == 0 {
			c.ClusterDiscoveryType = &cluster.Cluster_Type{Type: cluster.Cluster_EDS}
			c.EdsClusterConfig = &cluster.Cluster_EdsClusterConfig{EdsConfig: fromADS()}
			return newResource(name, c, nil)
		}
		resolution := cluster.Cluster_STRICT_DNS
		if st.proxyless { // gRPC resolves one name per cluster, and knows no other kind.
			resolution, endpoints = cluster.Cluster_LOGICAL_DNS, endpoints[:1]
		}
		c.ClusterDiscoveryType, c.DnsLookupFamily = &cluster.Cluster_Type{Type: resolution}, cluster.Cluster_V4_PREFERRED
		c.LoadAssignment = st.loadAssignment(name, endpoints)
		return newResource(name, c, host)
	})
}

func http2() map[string]*anypb.Any {
	options := &upstream.HttpProtocolOptions{UpstreamProtocolOptions: &upstream.HttpProtocolOptions_ExplicitHttpConfig_{
		ExplicitHttpConfig: &upstream.HttpProtocolOptions_ExplicitHttpConfig{
			ProtocolConfig: &upstream.HttpProtocolOptions_ExplicitHttpConfig_Http2ProtocolOptions{Http2ProtocolOptions: &core.Http2ProtocolOptions{}},
		},
	}}
	return map[string]*anypb.Any{string(options.ProtoReflect().Descriptor().FullName()): pack(options)}
}

func (st *stream) assignment(name string) *resource {
	host, port := st.target(name)
	switch {
	case host == nil && st.delta:
		return nil
	case host == nil || host.ByDNS:
		// Leaving it out would leave the client with the last endpoints.
		return newResource(name, st.loadAssignment(name, nil), nil)
	}
	return model.Memo(host, memoKey{endpointType, port.Port, st.proxyless}, func() *resource {
		return newResource(name, st.loadAssignment(name, host.Endpoints(port)), host)
	})
}

func (st *stream) loadAssignment(name string, endpoints []discovery.Endpoint) *endpoint.ClusterLoadAssignment {
	assignment := &endpoint.ClusterLoadAssignment{ClusterName: name}
	groups := map[discovery.Locality]*endpoint.LocalityLbEndpoints{}
	for _, e := range endpoints {
		at := e.Locality
		if st.proxyless { // gRPC's round robin weighs localities, but not what is in one.
			at.Subzone = fmt.Sprintf("%s~%d", at.Subzone, e.Weight)
		}
		group := groups[at]
		if group == nil {
			group = &endpoint.LocalityLbEndpoints{
				Locality: &core.Locality{Region: at.Region, Zone: at.Zone, SubZone: at.Subzone}, LoadBalancingWeight: wrapperspb.UInt32(0),
			}
			groups[at], assignment.Endpoints = group, append(assignment.Endpoints, group)
		}
		group.LoadBalancingWeight.Value += e.Weight
		group.LbEndpoints = append(group.LbEndpoints, &endpoint.LbEndpoint{
			HostIdentifier: &endpoint.LbEndpoint_Endpoint{Endpoint: &endpoint.Endpoint{Address: socketAddress(e.Address, e.Port)}},
			HealthStatus:   core.HealthStatus_HEALTHY, LoadBalancingWeight: wrapperspb.UInt32(e.Weight),
		})
	}
	return assignment
}
