# Caps password-reset mail and calls to a third party. The rules are in rules.yaml, and docs/cookbook.md explains both.
static_resources:
  listeners:
  - address: {socket_address: {address: 127.0.0.1, port_value: 10000}}
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: side_effects
          # Without these, //auth, /%61uth, /a/../auth and /auth%2Flogin would miss their route.
          normalize_path: true
          merge_slashes: true
          path_with_escaped_slashes_action: UNESCAPE_AND_FORWARD
          # X-Forwarded-For is believed only as far as these proxies wrote it. List your load balancers.
          original_ip_detection_extensions:
          - name: envoy.http.original_ip_detection.xff
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.http.original_ip_detection.xff.v3.XffConfig
              xff_trusted_cidrs:
                cidrs: [{address_prefix: 127.0.0.1, prefix_len: 32}]
          # Words the RBAC filter's refusal.
          local_reply_config:
            mappers:
            - filter: {status_code_filter: {comparison: {op: EQ, value: {default_value: 403, runtime_key: refusal}}}}
              status_code: 400
              body: {inline_string: Send JSON that names an email.}
          route_config:
            virtual_hosts:
            - name: app
              domains: ["*"]
              routes:
              - match: {prefix: /password-reset, case_sensitive: false}
                route: {cluster: app}
                # The recipient that was counted. The application must write to this one.
                request_headers_to_add:
                - header: {key: x-reset-email, value: "%DYNAMIC_METADATA(reset:email)%"}
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
                typed_per_filter_config:
                  envoy.filters.http.json_to_metadata:
                    "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig
                    config: {}
                  # A request with no readable email would skip that limit, so it is refused.
                  envoy.filters.http.rbac:
                    "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBACPerRoute
                    rbac:
                      rules:
                        policies:
                          has_email:
                            permissions: [{any: true}]
                            principals:
                            - sourced_metadata:
                                metadata_matcher:
                                  filter: reset
                                  path: [{key: email}]
                                  value: {string_match: {safe_regex: {regex: ' *[^\x00-\x20\x7f][^\x00-\x1f\x7f]*'}}}
                  envoy.filters.http.ratelimit:
                    "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimitPerRoute
                    rate_limits:
                    # A route's list replaces the filter's, so each route repeats the site-wide descriptor.
                    - &site
                      actions:
                      - generic_key: {descriptor_key: site, descriptor_value: all}
                    - actions:
                      - generic_key: {descriptor_key: mail, descriptor_value: password_reset}
                    - actions:
                      - generic_key: {descriptor_key: mail, descriptor_value: password_reset}
                      - metadata: {descriptor_key: recipient, metadata_key: {key: reset, path: [{key: email}]}}
                    - actions:
                      - generic_key: {descriptor_key: mail, descriptor_value: password_reset}
                      - remote_address: {}
              - match: {safe_regex: {regex: "/sync/[1-9][0-9]*"}}
                route: {cluster: app}
                typed_per_filter_config:
                  envoy.filters.http.ratelimit:
                    "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimitPerRoute
                    rate_limits:
                    - *site
                    - actions:
                      - extension:
                          name: envoy.rate_limit_descriptors.expr
                          typed_config:
                            "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                            descriptor_key: record
                            text: request.url_path # Unlike :path, it has no query string.
              # Any other spelling of a record, such as /sync/007, would have a budget of its own.
              - {match: {prefix: /sync, case_sensitive: false}, direct_response: {status: 404}}
              # A request that misses the limits cannot bring the header itself.
              - {match: {prefix: /}, route: {cluster: app}, request_headers_to_remove: [x-reset-email]}
          http_filters:
          # Reads the whole body, so it runs only on the route that turns it on.
          - name: envoy.filters.http.json_to_metadata
            disabled: true
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.json_to_metadata.v3.JsonToMetadata
              request_rules:
                allow_content_types_regex: {regex: "(?i)application/json *(;.*)?"}
                rules:
                - selectors: [{key: email}]
                  on_present: {metadata_namespace: reset, key: email, type: STRING}
          # Before the limiter, so that a refused request takes nothing from the total.
          - name: envoy.filters.http.rbac
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
          - name: envoy.filters.http.ratelimit
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
              domain: side_effects
              timeout: 2s
              failure_mode_deny: true
              rate_limit_service:
                transport_api_version: V3
                grpc_service: {envoy_grpc: {cluster_name: ration}}
              rate_limits: [*site]
          - name: envoy.filters.http.router
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
  - name: app
    load_assignment:
      cluster_name: app
      endpoints:
      - lb_endpoints:
        - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8000}}}
  - name: ration
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config: {http2_protocol_options: {}}
    load_assignment:
      cluster_name: ration
      endpoints:
      - lb_endpoints: # One for each replica.
        - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8081}}}
