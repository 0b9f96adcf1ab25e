# Run with: ration --config deploy/examples/quota/rules.yaml
domain: shop
descriptors:
  - key: api
    value: search
    descriptors:
      # Each tenant has this limit, shared among all the Envoys.
      - key: tenant
        rate_limit: {unit: second, requests_per_unit: 100}
      - key: tenant
        value: trial
        rate_limit: {unit: hour, requests_per_unit: 1000}
      - key: tenant
        value: suspended
        rate_limit: {unit: second, requests_per_unit: 0}
