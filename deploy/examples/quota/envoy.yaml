# Envoy decides each request itself, from the share that Ration assigns it. See docs/quota.md.
# Run with: envoy -c deploy/examples/quota/envoy.yaml
# Then:     curl -i -H 'x-tenant: acme' localhost:10000
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: 10000}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: shop
                route_config:
                  virtual_hosts:
                    - name: shop
                      domains: ["*"]
                      routes:
                        # The filter cannot limit a request whose header is missing or not UTF-8, so those are refused here.
                        - match: {prefix: /, headers: [{name: x-tenant, string_match: {safe_regex: {regex: '[!-~]+'}}}]}
                          direct_response: {status: 200, body: {inline_string: "found\n"}}
                        - match: {prefix: /}
                          direct_response: {status: 401}
                http_filters:
                  # Put authentication first, and have it set x-tenant: each value is a bucket in Envoy's memory.
                  - name: envoy.filters.http.rate_limit_quota
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.rate_limit_quota.v3.RateLimitQuotaFilterConfig
                      domain: shop
                      rlqs_server: {envoy_grpc: {cluster_name: ration}}
                      bucket_matchers:
                        on_no_match:
                          action:
                            name: tenants
                            typed_config:
                              "@type": type.googleapis.com/envoy.extensions.filters.http.rate_limit_quota.v3.RateLimitQuotaBucketSettings
                              reporting_interval: 5s
                              bucket_id_builder:
                                bucket_id_builder:
                                  api: {string_value: search}
                                  tenant:
                                    custom_value:
                                      name: tenant
                                      typed_config:
                                        "@type": type.googleapis.com/envoy.type.matcher.v3.HttpRequestHeaderMatchInput
                                        header_name: x-tenant
                              # What each Envoy admits once Ration has been out of reach for 20 s. Without it, everything.
                              expired_assignment_behavior:
                                expired_assignment_behavior_timeout: 86400s
                                fallback_rate_limit:
                                  token_bucket: {max_tokens: 50, tokens_per_fill: 50, fill_interval: 1s}
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: ration
      load_assignment:
        cluster_name: ration
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8081}}}
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
