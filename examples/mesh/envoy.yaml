# envoy -c envoy.yaml, beside: rollcall serve --xds-listen 127.0.0.1:18848
node: { id: envoy-1, cluster: example }
dynamic_resources:
  ads_config:
    api_type: DELTA_GRPC # Or GRPC, for state of the world.
    transport_api_version: V3
    grpc_services: [{ envoy_grpc: { cluster_name: rollcall } }]
  cds_config: { resource_api_version: V3, ads: {} }
  lds_config: { resource_api_version: V3, ads: {} }
static_resources:
  clusters:
    - name: rollcall
      connect_timeout: 5s
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: { http2_protocol_options: {} }
      load_assignment:
        cluster_name: rollcall
        endpoints:
          - lb_endpoints: # One for each node.
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 18848 } } }
