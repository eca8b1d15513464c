package xds

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	router "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	manager "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/rollcall-registry/rollcall/discovery"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
)

// proxyName names Envoy's one listener and its routes. No host is spelt so.
const proxyName = "rollcall"

// listeners is what Envoy gets: one socket that routes by the host name.
func (st *stream) listeners() []*resource {
	at := st.opts.ProxyListen
	return []*resource{newResource(proxyName, &listener.Listener{
		Name: proxyName, Address: socketAddress(at.Addr().String(), int(at.Port())),
		FilterChains: []*listener.FilterChain{{Filters: []*listener.Filter{{
			Name: "envoy.filters.network.http_connection_manager", ConfigType: &listener.Filter_TypedConfig{TypedConfig: routedBy(proxyName)},
		}}}},
	}, nil)}
}

// listener is what gRPC gets for the name that it dials.
func (st *stream) listener(name string) *resource {
	if host, _ := st.authority(name); host == nil {
		return nil
	}
	return newResource(name, &listener.Listener{Name: name, ApiListener: &listener.ApiListener{ApiListener: routedBy(name)}}, nil)
}

func routedBy(routes string) *anypb.Any {
	return pack(&manager.HttpConnectionManager{
		StatPrefix:     proxyName,
		RouteSpecifier: &manager.HttpConnectionManager_Rds{Rds: &manager.Rds{RouteConfigName: routes, ConfigSource: fromADS()}},
		HttpFilters: []*manager.HttpFilter{{
			Name: "envoy.filters.http.router", ConfigType: &manager.HttpFilter_TypedConfig{TypedConfig: pack(&router.Router{})},
		}},
	})
}

// authority resolves HOST:PORT, or a HOST alone: that means its gRPC port, which
// callers must not lose when an instance with another protocol registers.
func (st *stream) authority(name string) (*model.Host, discovery.Port) {
	hostname, number, hasPort := strings.Cut(name, ":")
	host := st.opts.Model.Host(hostname)
	if host == nil {
		return nil, discovery.Port{}
	}
	if !hasPort {
		return host, host.Ports[max(0, slices.IndexFunc(host.Ports, func(p discovery.Port) bool { return p.Protocol == discovery.GRPC }))]
	}
	n, _ := strconv.Atoi(number)
	if i := slices.IndexFunc(host.Ports, func(p discovery.Port) bool { return p.Port == n }); i >= 0 {
		return host, host.Ports[i]
	}
	return nil, discovery.Port{}
}

func (st *stream) routes(name string) *resource {
	config := &route.RouteConfiguration{Name: name}
	if name != proxyName {
		host, port := st.authority(name)
		if host == nil {
			return nil
		}
		config.VirtualHosts = append(config.VirtualHosts, virtualHost(host, port, name))
		return newResource(name, config, nil)
	}
	for _, host := range st.opts.Model.Hosts() {
		bare := []string{host.Hostname} // It goes to the first port: HTTP, if there is one.
		for _, port := range host.Ports {
			if port.Protocol != discovery.TCP {
				domains := append(bare, fmt.Sprintf("%s:%d", host.Hostname, port.Port)) //nolint:gocritic // bare is not used again.
				config.VirtualHosts, bare = append(config.VirtualHosts, virtualHost(host, port, domains...)), nil
			}
		}
	}
	return newResource(name, config, nil)
}

func virtualHost(host *model.Host, port discovery.Port, domains ...string) *route.VirtualHost {
	name := clusterName(host, port)
	action := &route.RouteAction{ClusterSpecifier: &route.RouteAction_Cluster{Cluster: name}}
	if port.Protocol == discovery.GRPC {
		action.Timeout = durationpb.New(0) // Envoy would end every stream after 15 s.
	}
	return &route.VirtualHost{Name: name, Domains: domains, Routes: []*route.Route{{
		Match: &route.RouteMatch{PathSpecifier: &route.RouteMatch_Prefix{Prefix: "/"}}, Action: &route.Route_Route{Route: action},
	}}}
}
