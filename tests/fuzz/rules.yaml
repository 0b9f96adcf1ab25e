domain: shop
response:
  headers: [Retry-After, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset, RateLimit, RateLimit-Policy]
  content_type: application/json
  body: '{"retry_after_seconds": {{retry_after_seconds}}}'
descriptors:
  - key: user
    rate_limit: {unit: second, requests_per_unit: 5}
    descriptors:
      - {key: path, value: "/a*b", rate_limit: {unit: hour, requests_per_unit: 3}, detailed_metric: true}
      - {key: path, value: /free, rate_limit: {unlimited: true}}
  - key: account
    normalize: [lowercase, trim]
    rate_limit: {unit: minute, requests_per_unit: 3}
    penalty: {denials: 2, within: 10m, lockout: 1s, factor: 2, max_lockout: 1d}
  - key: tokens
    rate_limits:
      - {name: burst, unit: second, requests_per_unit: 100, algorithm: token_bucket}
      - {name: steady, unit: minute, requests_per_unit: 1000, algorithm: sliding_window}
  - {key: quota, quota_mode: true, rate_limit: {unit: month, requests_per_unit: 4294967295}}
  - {key: shadow, shadow_mode: true, rate_limit: {unit: year, requests_per_unit: 0}}
