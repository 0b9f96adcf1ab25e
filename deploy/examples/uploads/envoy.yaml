# Limits uploads by address, user and upload token. The rules are in rules.yaml, and docs/cookbook.md explains both.
static_resources:
  listeners:
  - address: {socket_address: {address: 127.0.0.1, port_value: 10000}}
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: uploads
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
              body: {inline_string: Send an x-upload-token.}
          route_config:
            virtual_hosts:
            - name: app
              domains: ["*"]
              routes:
              - match: {prefix: /upload, case_sensitive: false}
                route: {cluster: app, timeout: 300s}
                # Of several tokens only the first is counted, so only the first is passed on.
                request_headers_to_add:
                - header: {key: x-upload-token, value: "%REQ(x-upload-token)%"}
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
                  keep_empty_value: true
                typed_per_filter_config:
                  # Without a token an upload would skip the token's limit, so it is refused.
                  envoy.filters.http.rbac:
                    "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBACPerRoute
                    rbac:
                      rules:
                        policies:
                          has_a_token:
                            permissions: [{any: true}]
                            principals:
                            - header: {name: x-upload-token, string_match: {safe_regex: {regex: .+}}}
                  envoy.filters.http.ratelimit:
                    "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimitPerRoute
                    rate_limits:
                    - actions:
                      - remote_address: {}
                      - &signed_in
                        extension:
                          name: envoy.rate_limit_descriptors.expr
                          typed_config:
                            "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                            descriptor_key: signed_in
                            text: "'envoy.filters.http.jwt_authn' in metadata.filter_metadata ? 'true' : 'false'"
                      # A chunked upload states no length. The entry is then left out, and the upload counts as large.
                      - &size
                        request_headers: {header_name: content-length, descriptor_key: bytes, skip_if_absent: true}
                    - actions:
                      - metadata:
                          descriptor_key: user
                          metadata_key: {key: envoy.filters.http.jwt_authn, path: [{key: jwt}, {key: sub}]}
                      - *signed_in
                      - *size
                    - actions:
                      - request_headers: {header_name: x-upload-token, descriptor_key: upload_token}
                      - *signed_in
                      - *size
              # A request that misses the limits cannot bring the header itself.
              - {match: {prefix: /}, route: {cluster: app}, request_headers_to_remove: [x-upload-token]}
          http_filters:
          # A caller with a missing or bad token goes on as a guest, without x-user.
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
              domain: uploads
              timeout: 2s
              failure_mode_deny: true
              rate_limit_service:
                transport_api_version: V3
                grpc_service: {envoy_grpc: {cluster_name: ration}}
          - name: envoy.filters.http.rbac
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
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
