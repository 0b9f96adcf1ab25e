# Each user gets three requests a minute.
domain: quickstart
descriptors:
  - key: user
    rate_limit: {algorithm: sliding_window, unit: minute, requests_per_unit: 3}
