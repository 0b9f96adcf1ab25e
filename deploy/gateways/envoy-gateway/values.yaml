# For Envoy Gateway's own chart, which runs the rate-limit pods and sends them their rules over xDS.
# Name Ration's image with --set global.images.ratelimit.image=REGISTRY/NAME:TAG.
config:
  envoyGateway:
    rateLimit:
      backend:
        type: Redis
        redis:
          url: redis.redis.svc.cluster.local:6379 # Yours.
      # The defaults are 20 ms, and to admit a request whose call fails.
      timeout: 500ms
      failClosed: true
    provider:
      type: Kubernetes
      kubernetes:
        rateLimitDeployment:
          replicas: 2
          container:
            env:
            - {name: EXPECTED_REPLICAS, value: "2"}
            - {name: COUNTER_MEMORY, value: 256MiB}
            - {name: GRPC_MAX_CONNECTION_AGE, value: 1m}
            resources:
              requests: {cpu: 250m, memory: 512Mi}
              limits: {memory: 512Mi}
