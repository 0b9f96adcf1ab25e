# yaml-language-server: $schema=../../../docs/config.schema.json
domain: bucket
response:
  headers: [Retry-After, X-RateLimit-Remaining]
  rename:
    Retry-After: X-Rate-Limit-Retry-After-Seconds
    X-RateLimit-Remaining: X-Rate-Limit-Remaining
descriptors:
  # 50 tokens, and one more at the end of each minute.
  - key: bucket
    value: slow
    descriptors:
      - key: remote_address
        ipv6_prefix: 64
        rate_limit: {algorithm: token_bucket, burst: 50, refill: interval, unit: minute, requests_per_unit: 1}

  # 50 tokens, and 20 more a minute, which come one at a time: every 3 seconds.
  - key: bucket
    value: greedy
    descriptors:
      - key: remote_address
        ipv6_prefix: 64
        rate_limit: {algorithm: token_bucket, burst: 50, refill: greedy, unit: minute, requests_per_unit: 20}
