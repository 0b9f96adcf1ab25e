# Envoy, three replicas, Redis, Prometheus and Grafana, for trying Ration on one machine:
#   docker compose -f deploy/compose/compose.yaml up --build
name: ration

services:
  envoy:
    image: envoyproxy/envoy:distroless-v1.40-latest
    volumes: ["./envoy.yaml:/etc/envoy/envoy.yaml:ro"]
    ports: ["127.0.0.1:10000:10000"]
    depends_on: [ration]

  ration:
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    deploy: {replicas: 3}
    environment:
      RATION_CONFIG: /etc/ration/rules
      REDIS_URL: redis:6379
      EXPECTED_REPLICAS: 3
      COUNTER_MEMORY: 64MiB
    # A mounted file would not follow an editor that saves by renaming.
    volumes: ["./rules:/etc/ration/rules:ro"]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 20s
    depends_on: [redis]

  redis:
    image: redis:8-alpine
    command: [redis-server, --save, ""]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
    - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
    - ../prometheus/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      # Anyone on this machine may look, and there is no account with a default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/ration.json
    volumes:
    - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/ration.yaml:ro
    - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/ration.yaml:ro
    - ../grafana:/etc/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
