# For Ration's chart, as the release "ration" in the namespace projectcontour.
redis:
  bundled: {enabled: true} # For production, give url instead.
networkPolicy:
  callers:
  - podSelector: {matchLabels: {app: envoy}}
rules:
  contour.yaml: |
    domain: contour
    descriptors:
    - key: remote_address
      ipv6_prefix: 64
      rate_limit: {algorithm: sliding_window, unit: minute, requests_per_unit: 100}
    - key: generic_key
      value: login
      descriptors:
      - key: remote_address
        ipv6_prefix: 64
        rate_limit: {algorithm: sliding_window, unit: minute, requests_per_unit: 5}
