# yaml-language-server: $schema=../../../docs/config.schema.json
domain: side_effects
response:
  headers: [Retry-After]
  body: "Try again in {{retry_after_seconds}} seconds.\n"
descriptors:
  - key: mail
    value: password_reset
    rate_limit: {algorithm: sliding_window, unit: hour, requests_per_unit: 100} # In total.
    descriptors:
      - key: recipient
        normalize: [lowercase, trim]
        rate_limit: {algorithm: sliding_window, unit: hour, requests_per_unit: 3}
      - key: remote_address # So that one caller cannot use up the total.
        ipv6_prefix: 64
        rate_limit: {algorithm: sliding_window, unit: hour, requests_per_unit: 10}

  # A fixed window would allow two in a row at its edge, and so would two replicas without Redis.
  - key: record
    rate_limit: {algorithm: sliding_window, unit: minute, unit_multiplier: 10, requests_per_unit: 1}
    on_store_failure: deny

  - key: site
    value: all
    rate_limit: {mode: under_attack, algorithm: sliding_window, unit: minute, requests_per_unit: 100}
