# Each address gets ten requests a minute. Save a change, and the replicas load it.
domain: demo
descriptors:
- key: remote_address
  ipv6_prefix: 64
  rate_limit: {algorithm: sliding_window, unit: minute, requests_per_unit: 10}
