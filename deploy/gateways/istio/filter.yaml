# Makes Istio's ingress gateway ask Ration about the address of every HTTP request.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: ration
  namespace: istio-system
spec:
  workloadSelector:
    labels: {istio: ingressgateway}
  configPatches:
  - applyTo: HTTP_FILTER
    match:
      context: GATEWAY
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
            subFilter: {name: envoy.filters.http.router}
    patch:
      operation: INSERT_BEFORE
      value:
        name: envoy.filters.http.ratelimit
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
          domain: ingress
          timeout: 2s
          failure_mode_deny: true
          enable_x_ratelimit_headers: DRAFT_VERSION_03
          rate_limit_service:
            transport_api_version: V3
            grpc_service:
              envoy_grpc:
                # Istio makes this cluster from the Service, and keeps its list of pods.
                cluster_name: outbound|8081||ration.istio-system.svc.cluster.local
                authority: ration.istio-system.svc.cluster.local
  - applyTo: VIRTUAL_HOST
    match: {context: GATEWAY}
    patch:
      operation: MERGE
      value:
        rate_limits:
        - actions: [{remote_address: {}}]
