package xds

import (
	"maps"
	"slices"

	ads "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
)

// StreamAggregatedResources serves a state-of-the-world client.
func (s *Server) StreamAggregatedResources(wire ads.AggregatedDiscoveryService_StreamAggregatedResourcesServer) error {
	receive := func() (request, error) {
		r, err := wire.Recv()
		return request{
			node: r.GetNode(), typeURL: r.GetTypeUrl(), nonce: r.GetResponseNonce(),
			rejected: r.GetErrorDetail() != nil, why: r.GetErrorDetail().GetMessage(), subscribe: r.GetResourceNames(),
		}, err
	}
	send := func(w *watch, changed []*resource, _ []string) error {
		if w.kind.complete {
			changed = nil
			for _, name := range slices.Sorted(maps.Keys(w.sent)) {
				if r := w.sent[name].resource; r != nil {
					changed = append(changed, r)
				}
			}
		}
		response := &ads.DiscoveryResponse{TypeUrl: w.typeURL, Nonce: w.nonce, VersionInfo: versionOf(changed)}
		for _, r := range changed {
			response.Resources = append(response.Resources, r.body)
		}
		return wire.Send(response)
	}
	return s.serve(wire.Context(), false, receive, send)
}

// DeltaAggregatedResources serves an incremental client.
func (s *Server) DeltaAggregatedResources(wire ads.AggregatedDiscoveryService_DeltaAggregatedResourcesServer) error {
	receive := func() (request, error) {
		r, err := wire.Recv()
		return request{
			node: r.GetNode(), typeURL: r.GetTypeUrl(), nonce: r.GetResponseNonce(),
			rejected: r.GetErrorDetail() != nil, why: r.GetErrorDetail().GetMessage(),
			subscribe: r.GetResourceNamesSubscribe(), unsubscribe: r.GetResourceNamesUnsubscribe(), has: r.GetInitialResourceVersions(),
		}, err
	}
	send := func(w *watch, changed []*resource, removed []string) error {
		response := &ads.DeltaDiscoveryResponse{TypeUrl: w.typeURL, Nonce: w.nonce, RemovedResources: removed}
		for _, r := range changed {
			response.Resources = append(response.Resources, &ads.Resource{Name: r.name, Version: r.version, Resource: r.body})
		}
		return wire.Send(response)
	}
	return s.serve(wire.Context(), true, receive, send)
}
