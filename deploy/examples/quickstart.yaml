# Each user, and each address, gets three requests a minute.
domain: quickstart
descriptors:
  - key: user
    rate_limit: {algorithm: sliding_window, unit: minute, requests_per_unit: 3}
  - key: remote_address
    ipv6_prefix: 64
    rate_limit: {algorithm: sliding_window, unit: minute, requests_per_unit: 3}
