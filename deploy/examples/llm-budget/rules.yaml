# yaml-language-server: $schema=../../../docs/config.schema.json
domain: llm
response:
  headers: [Retry-After]
  content_type: application/json
  body: '{"error": "budget_spent", "limit": "{{name}}", "retry_after_seconds": {{retry_after_seconds}}}'
descriptors:
  - key: budget
    value: tokens
    descriptors:
      - key: user
        rate_limits:
          - {name: tokens_per_minute, algorithm: sliding_window, unit: minute, requests_per_unit: 10_000}
          - {name: tokens_per_month, unit: month, time_zone: UTC, requests_per_unit: 500_000}

  # Tokens are charged only when a call ends, so this bounds the calls that can start before then.
  - key: budget
    value: calls
    descriptors:
      - key: user
        rate_limit: {name: calls_per_minute, algorithm: sliding_window, unit: minute, requests_per_unit: 20}
