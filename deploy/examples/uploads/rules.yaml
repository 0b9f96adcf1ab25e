# yaml-language-server: $schema=../../../docs/config.schema.json
domain: uploads
response:
  headers: [Retry-After, X-RateLimit-Limit, X-RateLimit-Remaining]
descriptors:
  - key: remote_address
    ipv6_prefix: 64
    rate_limit:
      algorithm: sliding_window
      unit: minute
      requests_per_unit: 30
      on_store_failure: 4 # On each replica, while Redis is down.
      scale: &scale
        - by: signed_in
          cases: [{equals: "true", times: 2}]
        - by: bytes
          cases: [{above: 524288, times: 0.5, floor: 10}]
  - key: user
    rate_limit: {algorithm: sliding_window, unit: minute, requests_per_unit: 20, on_store_failure: 3, scale: *scale}
  - key: upload_token
    rate_limit: {algorithm: sliding_window, unit: minute, requests_per_unit: 12, on_store_failure: 2, scale: *scale}
