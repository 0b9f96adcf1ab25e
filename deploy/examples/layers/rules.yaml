# yaml-language-server: $schema=../../../docs/config.schema.json
domain: layers
response:
  headers: [Retry-After, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset]
  content_type: application/json
  body: '{"error": "rate_limited", "limit": "{{name}}", "retry_after_seconds": {{retry_after_seconds}}}'
descriptors:
  # Per address.
  - key: remote_address
    ipv6_prefix: 64
    rate_limit: {name: address, algorithm: sliding_window, unit: minute, requests_per_unit: 60}
  - key: route
    value: auth
    descriptors:
      - key: remote_address
        ipv6_prefix: 64
        rate_limit: {name: auth, algorithm: sliding_window, unit: minute, requests_per_unit: 5}
  - key: route
    value: webhook
    descriptors:
      - key: remote_address
        ipv6_prefix: 64
        rate_limit:
          name: webhook
          algorithm: sliding_window
          unit: minute
          requests_per_unit: 100
          replaces: [{name: address}] # Or the general 60 would stop it first.

  # Per user.
  - key: route
    value: search
    descriptors:
      - {key: user, rate_limit: {name: search, algorithm: sliding_window, unit: minute, requests_per_unit: 30}}
  - key: route
    value: comments
    descriptors:
      - {key: user, rate_limit: {name: comments, algorithm: sliding_window, unit: minute, requests_per_unit: 10}}
  - key: route
    value: messages
    descriptors:
      - {key: user, rate_limit: {name: messages, algorithm: sliding_window, unit: minute, requests_per_unit: 20}}
  - key: route
    value: export
    descriptors:
      - {key: user, rate_limit: {name: export, algorithm: sliding_window, unit: hour, requests_per_unit: 5}}
  - key: route
    value: other
    descriptors:
      - {key: user, rate_limit: {name: user, algorithm: sliding_window, unit: minute, requests_per_unit: 120}}

  # Per plan.
  - key: feature
    value: reports
    descriptors:
      - key: plan
        value: pro
        descriptors:
          - {key: user, rate_limit: {unlimited: true}}
      - key: plan # Free, and any plan that is not listed.
        descriptors:
          - {key: user, rate_limit: {name: free_plan, unit: day, time_zone: Europe/Berlin, requests_per_unit: 10}}
