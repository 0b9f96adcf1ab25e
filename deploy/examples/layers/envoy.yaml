# Limits by address, by user and by plan, in one call. The rules are in rules.yaml, and docs/cookbook.md explains both.
static_resources:
  listeners:
  - address: {socket_address: {address: 127.0.0.1, port_value: 10000}}
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: layers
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
              status_code: 401
              body: {inline_string: Send a valid token.}
          route_config:
            virtual_hosts:
            - name: app
              domains: ["*"]
              routes:
              - match: {path_separated_prefix: /auth, case_sensitive: false}
                route: {cluster: app}
                metadata: {filter_metadata: {limits: {route: auth}}}
                typed_per_filter_config: &needs_no_token
                  envoy.filters.http.rbac:
                    "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBACPerRoute
              - match: {path: /webhook}
                route: {cluster: app}
                metadata: {filter_metadata: {limits: {route: webhook}}}
                typed_per_filter_config: *needs_no_token
              - match: {prefix: /api/search, case_sensitive: false}
                route: {cluster: app}
                metadata: {filter_metadata: {limits: {route: search}}}
              - match: {prefix: /api/comments, case_sensitive: false}
                route: {cluster: app}
                metadata: {filter_metadata: {limits: {route: comments}}}
              - match: {prefix: /api/messages, case_sensitive: false}
                route: {cluster: app}
                metadata: {filter_metadata: {limits: {route: messages}}}
              - match: {prefix: /api/export, case_sensitive: false}
                route: {cluster: app}
                metadata: {filter_metadata: {limits: {route: export}}}
              - match: {prefix: /api/reports, case_sensitive: false}
                route: {cluster: app}
                metadata: {filter_metadata: {limits: {feature: reports}}}
              - {match: {prefix: /}, route: {cluster: app}}
          http_filters:
          # Lets a missing or bad token go on, so that its address pays. The RBAC filter then refuses it.
          - name: envoy.filters.http.jwt_authn
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
              providers:
                sample:
                  issuer: https://issuer.example
                  subjects: {safe_regex: {regex: .+}}
                  # A SAMPLE key, with which anyone can sign. Replace it with your issuer's remote_jwks.
                  local_jwks:
                    inline_string: '{"keys": [{"kty": "oct", "alg": "HS256", "k": "c2FtcGxlLWtleS10aGF0LWV2ZXJ5b25lLWtub3dzLWRvLW5vdC1kZXBsb3k"}]}'
                  from_headers: [{name: authorization, value_prefix: "Bearer "}]
                  payload_in_metadata: jwt
                  claim_to_headers: [{claim_name: sub, header_name: x-user}]
              rules:
              - match: {prefix: /}
                requires: {requires_any: {requirements: [{provider_name: sample}, {allow_missing_or_failed: {}}]}}
          - name: envoy.filters.http.ratelimit
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
              domain: layers
              timeout: 2s
              failure_mode_deny: true
              rate_limit_service:
                transport_api_version: V3
                grpc_service: {envoy_grpc: {cluster_name: ration}}
              # A descriptor is left out when one of its values is missing.
              rate_limits:
              - actions:
                - remote_address: {}
              - actions:
                - &route
                  metadata:
                    descriptor_key: route
                    source: ROUTE_ENTRY
                    metadata_key: {key: limits, path: [{key: route}]}
                    default_value: other
                - remote_address: {}
              - actions:
                - *route
                - &user
                  metadata:
                    descriptor_key: user
                    metadata_key: {key: envoy.filters.http.jwt_authn, path: [{key: jwt}, {key: sub}]}
              - actions:
                - metadata:
                    descriptor_key: feature
                    source: ROUTE_ENTRY
                    metadata_key: {key: limits, path: [{key: feature}]}
                - metadata:
                    descriptor_key: plan
                    metadata_key: {key: envoy.filters.http.jwt_authn, path: [{key: jwt}, {key: plan}]}
                    default_value: free
                - *user
          - name: envoy.filters.http.rbac
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
              rules:
                policies:
                  signed_in:
                    permissions: [{any: true}]
                    principals:
                    - sourced_metadata:
                        metadata_matcher:
                          filter: envoy.filters.http.jwt_authn
                          path: [{key: jwt}, {key: sub}]
                          value: {present_match: true}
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
