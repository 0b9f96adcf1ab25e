# Charges each user for a model's tokens. The rules are in rules.yaml, and docs/cookbook.md explains both.
static_resources:
  listeners:
  - address: {socket_address: {address: 127.0.0.1, port_value: 10000}}
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: llm_budget
          route_config:
            virtual_hosts:
            - name: app
              domains: ["*"]
              routes:
              - match: {prefix: /}
                route: {cluster: app, timeout: 600s}
                # The usage could not be read from a compressed reply.
                request_headers_to_remove: [accept-encoding]
          http_filters:
          # A missing or bad token is refused here, and never reaches the model.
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
                requires: {provider_name: sample}
          - name: envoy.filters.http.ratelimit
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
              domain: llm
              timeout: 2s
              failure_mode_deny: true
              rate_limit_service:
                transport_api_version: V3
                grpc_service: {envoy_grpc: {cluster_name: ration}}
              rate_limits:
              - actions:
                - generic_key: {descriptor_key: budget, descriptor_value: calls}
                - &user
                  metadata:
                    descriptor_key: user
                    metadata_key: {key: envoy.filters.http.jwt_authn, path: [{key: jwt}, {key: sub}]}
              # Before the call: is the budget overdrawn?
              - actions: &tokens
                - generic_key: {descriptor_key: budget, descriptor_value: tokens}
                - *user
                hits_addend: {number: 0}
              # After it: the usage that the model stated. Failing that, nothing for an error, and otherwise
              # 4000, as when the client leaves early. Make that the most that one call can cost.
              - actions: *tokens
                apply_on_stream_done: true
                hits_addend:
                  format: "%CEL('llm' in metadata.filter_metadata ? metadata.filter_metadata['llm']['tokens'] : (has(response.code) && response.code >= 400 ? 0.0 : 4000.0))%"
          # Reads the usage from a whole reply.
          - name: envoy.filters.http.json_to_metadata
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.json_to_metadata.v3.JsonToMetadata
              response_rules:
                allow_content_types_regex: {regex: "(?i)application/json *(;.*)?"}
                rules:
                - selectors: [{key: usage}, {key: total_tokens}]
                  on_present: {metadata_namespace: llm, key: tokens, type: NUMBER}
          # Reads it from a streamed one.
          - name: envoy.filters.http.sse_to_metadata
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.sse_to_metadata.v3.SseToMetadata
              response_rules:
                content_parser:
                  name: envoy.content_parsers.json
                  typed_config:
                    "@type": type.googleapis.com/envoy.extensions.content_parsers.json.v3.JsonContentParser
                    rules:
                    - rule:
                        selectors: [{key: usage}, {key: total_tokens}]
                        on_present: {metadata_namespace: llm, key: tokens, type: NUMBER}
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
