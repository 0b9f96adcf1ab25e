# Turns on every part of the chart that goes with a Redis of one's own. The test makes the Secret "keys".
image: {tag: "1.2.3", pullSecrets: [registry]}
rules:
  shop.yaml: |
    domain: shop
    descriptors:
    - {key: user, rate_limit: {algorithm: sliding_window, unit: hour, requests_per_unit: 3}}
autoscaling: {enabled: true, maxReplicas: 4}
redis:
  urlSecret: {name: keys}
  passwordSecret: {name: keys}
  tls: {enabled: true, caSecret: {name: keys}, clientSecretName: keys}
counterMemory: 1GiB
resources: {limits: {cpu: 2, memory: 2.5Gi}}
drainSeconds: 2
listenAddress: "::"
tls: {secretName: keys, clientCASecret: {name: keys}}
admin: {tokenSecret: {name: keys}, tokensFileSecret: {name: keys}}
env:
  METRICS_MAX_SERIES: 1000000
  LOG_DENIALS: true
  LOG_HASH_KEY: {secretKeyRef: {name: keys, key: token}}
networkPolicy: {scrapers: []}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
alerts: {enabled: true}
dashboard: {enabled: true}
podDisruptionBudget: {maxUnavailable: 25%}
runAsUser: 1000680000
podLabels: {team: edge}
podAnnotations: {note: "a: b"}
serviceAnnotations: {note: "a: b"}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: edge, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
    - {weight: 1, preference: {matchExpressions: [{key: edge, operator: Exists}]}}
