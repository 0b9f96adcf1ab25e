# For Ration's chart, as the release "ration" in the namespace istio-system.
redis:
  bundled: {enabled: true} # For production, give url instead.
networkPolicy:
  callers:
  - podSelector: {matchLabels: {istio: ingressgateway}}
rules:
  ingress.yaml: |
    domain: ingress
    descriptors:
    - key: remote_address
      ipv6_prefix: 64
      rate_limit: {algorithm: sliding_window, unit: minute, requests_per_unit: 100}
