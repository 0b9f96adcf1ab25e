image:
  # Where the image is, without a tag. A released chart comes with this filled in.
  repository: ""
  # Empty is the chart's appVersion.
  tag: ""
  # sha256:..., which takes the tag's place.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Files of rules, as name: text. Try --set-file rules.shop=shop.yaml. Pods load a change without restarting.
rules: {}
# Or the name of a ConfigMap of your own.
rulesConfigMap: ""

# Unset is 2 with Redis and 1 without. More than 1 needs Redis.
replicas: null
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 6
  # As a percentage of the CPU request.
  targetCPU: 70

# Give one of url, urlSecret and bundled. With none, the one replica counts alone, and forgets when it restarts.
redis:
  # host:port or a URL. For Sentinel, name,host:port,... For Cluster, host:port,...
  url: ""
  urlSecret: {name: "", key: url}
  # single, sentinel or cluster
  type: single
  # These hold a password, or user:password.
  passwordSecret: {name: "", key: password}
  sentinelPasswordSecret: {name: "", key: password}
  tls:
    enabled: false
    caSecret: {name: "", key: ca.crt}
    # A Secret with tls.crt and tls.key.
    clientSecretName: ""
  # For trials: one pod with no password, disk or failover. A NetworkPolicy admits only Ration to it.
  bundled:
    enabled: false
    image: redis:8-alpine

# The cap on counters in each pod, in Mi or Gi.
counterMemory: 256Mi
# The memory limit and request default to 1.5 times counterMemory plus 128Mi. A lower limit is refused.
resources:
  requests: {cpu: 250m}

# How long a stopping pod keeps serving while callers learn of it. It gets 15 s more to finish.
drainSeconds: 5
# Callers reconnect this often, so that new replicas get traffic through the Service.
maxConnectionAge: 1m
# Use "::" if pods have IPv6 addresses.
listenAddress: 0.0.0.0

# TLS on the gRPC port.
tls:
  # A Secret with tls.crt and tls.key.
  secretName: ""
  # Admit only callers with a certificate from these authorities. The plain HTTP port is then not offered.
  clientCASecret: {name: "", key: ca.crt}

# Without either Secret, the admin API listens only inside the pod, for kubectl exec and port-forward.
admin:
  # One token that may do everything.
  tokenSecret: {name: "", key: token}
  # A file of named tokens.
  tokensFileSecret: {name: "", key: tokens}

# Any other setting, as NAME: value, or NAME: {secretKeyRef: {name: ..., key: ...}}.
env: {}

# Who may connect, as lists of NetworkPolicy peers. An empty list is nobody.
networkPolicy:
  enabled: true
  # To gRPC and HTTP: this namespace. A caller can spend anyone's limit.
  callers: [{podSelector: {}}]
  # To metrics and the list of rules: any pod.
  scrapers: [{namespaceSelector: {}}]
  # To the admin API, if it has a token: this namespace.
  operators: [{podSelector: {}}]

# The first two need the Prometheus Operator. The dashboard is a ConfigMap for Grafana's sidecar.
serviceMonitor: {enabled: false, interval: 30s, labels: {}}
alerts: {enabled: false, labels: {}}
dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}

podDisruptionBudget: {enabled: true, maxUnavailable: 1}
# Node labels over whose values the replicas are spread.
topologySpread:
  keys: [topology.kubernetes.io/zone, kubernetes.io/hostname]
  whenUnsatisfiable: ScheduleAnyway

# Set both to null where the platform picks them, as OpenShift does.
runAsUser: 65532
runAsGroup: 65532

fullnameOverride: ""
podLabels: {}
podAnnotations: {}
serviceAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
