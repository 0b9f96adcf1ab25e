# The rules of the examples in this folder.
domain: login
response:
  headers: [Retry-After, X-RateLimit-Remaining]
  content_type: application/json
  body: '{"error": "too_many_attempts", "retry_after_seconds": {{retry_after_seconds}}}'
descriptors:
  - key: remote_address
    ipv6_prefix: 64
    rate_limit: {algorithm: sliding_window, unit: minute, requests_per_unit: 10}
  - key: account
    normalize: [lowercase, trim]
    rate_limit: {algorithm: sliding_window, unit: minute, unit_multiplier: 5, requests_per_unit: 3}
---
domain: rpc
descriptors:
  - key: method
    descriptors:
      - key: remote_address
        ipv6_prefix: 64
        rate_limit: {algorithm: sliding_window, unit: minute, requests_per_unit: 3}
---
domain: llm
descriptors:
  - key: tenant
    rate_limit: {algorithm: sliding_window, unit: minute, requests_per_unit: 10000}
  - key: provider
    rate_limit: {algorithm: token_bucket, unit: second, requests_per_unit: 5, burst: 1}
