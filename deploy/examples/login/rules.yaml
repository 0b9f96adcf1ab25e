# yaml-language-server: $schema=../../../docs/config.schema.json
domain: login
response:
  headers: [Retry-After]
  content_type: application/json
  body: '{"error": "too_many_attempts", "retry_after_seconds": {{retry_after_seconds}}}'
descriptors:
  # Five at once, then one every 12 seconds.
  - key: remote_address
    ipv6_prefix: 64
    rate_limit: {algorithm: token_bucket, refill: greedy, unit: minute, requests_per_unit: 5}

  - key: account
    normalize: [lowercase, trim]
    rate_limits:
      - {algorithm: sliding_window, unit: minute, requests_per_unit: 3}
      - {algorithm: sliding_window, unit: minute, unit_multiplier: 5, requests_per_unit: 6}
    penalty: {denials: 3, within: 5m, lockout: 15m, factor: 2, max_lockout: 1h}
