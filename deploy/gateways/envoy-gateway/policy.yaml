# Each address gets 100 requests a minute on the HTTPRoute "app". Apply it in that route's namespace.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata:
  name: app-limits
spec:
  targetRefs:
  - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: app}
  rateLimit:
    type: Global
    global:
      rules:
      - clientSelectors:
        - sourceCIDR: {type: Distinct, value: 0.0.0.0/0}
        limit: {requests: 100, unit: Minute}
      - clientSelectors:
        - sourceCIDR: {type: Distinct, value: "::/0"}
        limit: {requests: 100, unit: Minute}
