# Two replicas, a trial Redis and the quickstart rules. Generated from the chart by deploy/kubernetes/generate.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ration
  labels:
    app.kubernetes.io/name: ration
    app.kubernetes.io/instance: "ration"
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: ration
      app.kubernetes.io/instance: "ration"
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 8081}, {port: 8080}]
    from:
    - podSelector: {}
  - ports: [{port: 6070}]
    from:
    - namespaceSelector: {}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ration-redis
  labels:
    app.kubernetes.io/name: ration
    app.kubernetes.io/instance: "ration"
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: ration-redis
      app.kubernetes.io/instance: "ration"
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 6379}]
    from:
    - podSelector:
        matchLabels:
          app.kubernetes.io/name: ration
          app.kubernetes.io/instance: "ration"
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ration
  labels:
    app.kubernetes.io/name: ration
    app.kubernetes.io/instance: "ration"
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: ration
      app.kubernetes.io/instance: "ration"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ration
  labels:
    app.kubernetes.io/name: ration
    app.kubernetes.io/instance: "ration"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ration-rules
  labels:
    app.kubernetes.io/name: ration
    app.kubernetes.io/instance: "ration"
    app.kubernetes.io/version: "0.1.0"
data:
  quickstart.yaml: |
    # Each user, and each address, gets three requests a minute.
    domain: quickstart
    descriptors:
      - key: user
        rate_limit: {algorithm: sliding_window, unit: minute, requests_per_unit: 3}
      - key: remote_address
        ipv6_prefix: 64
        rate_limit: {algorithm: sliding_window, unit: minute, requests_per_unit: 3}
---
apiVersion: v1
kind: Service
metadata:
  name: ration-redis
  labels:
    app.kubernetes.io/name: ration
    app.kubernetes.io/instance: "ration"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: ration-redis
    app.kubernetes.io/instance: "ration"
  ports:
  - {name: tcp-redis, port: 6379, targetPort: redis}
---
apiVersion: v1
kind: Service
metadata:
  name: ration
  labels:
    app.kubernetes.io/name: ration
    app.kubernetes.io/instance: "ration"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: ration
    app.kubernetes.io/instance: "ration"
  ports:
  - {name: grpc, port: 8081, targetPort: grpc, appProtocol: grpc}
  - {name: http, port: 8080, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: ration-headless
  labels:
    app.kubernetes.io/name: ration
    app.kubernetes.io/instance: "ration"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: headless
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: ration
    app.kubernetes.io/instance: "ration"
  ports:
  - {name: grpc, port: 8081, targetPort: grpc, appProtocol: grpc}
  - {name: http, port: 8080, targetPort: http}
  - {name: debug, port: 6070, targetPort: debug, appProtocol: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ration
  labels:
    app.kubernetes.io/name: ration
    app.kubernetes.io/instance: "ration"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # Time for callers to find a new pod before the next old one goes.
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: ration
      app.kubernetes.io/instance: "ration"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: ration
        app.kubernetes.io/name: ration
    spec:
      serviceAccountName: ration
      automountServiceAccountToken: false
      # A Service named "grpc", "debug" or "admin" would otherwise set GRPC_PORT and the like to a URL.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        runAsGroup: 65532
        runAsUser: 65532
      terminationGracePeriodSeconds: 20
      topologySpreadConstraints:
      - topologyKey: "topology.kubernetes.io/zone"
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: ration
            app.kubernetes.io/instance: "ration"
      - topologyKey: "kubernetes.io/hostname"
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: ration
            app.kubernetes.io/instance: "ration"
      containers:
      - name: ration
        image: "ration:0.1.0"
        imagePullPolicy: IfNotPresent
        command: [/bin/ration]
        env:
        - {name: ADMIN_HOST, value: "127.0.0.1"}
        - {name: ADMIN_PORT, value: "6071"}
        - {name: COUNTER_MEMORY, value: "256Mi"}
        - {name: DEBUG_HOST, value: "0.0.0.0"}
        - {name: DEBUG_PORT, value: "6070"}
        - {name: DRAIN_DELAY, value: "5s"}
        - {name: EXPECTED_REPLICAS, value: "2"}
        - {name: GRPC_HOST, value: "0.0.0.0"}
        - {name: GRPC_MAX_CONNECTION_AGE, value: "1m"}
        - {name: GRPC_PORT, value: "8081"}
        - {name: HOST, value: "0.0.0.0"}
        - {name: PORT, value: "8080"}
        - {name: RATION_CONFIG, value: "/etc/ration/rules"}
        - {name: REDIS_URL, value: "ration-redis:6379"}
        ports:
        - {name: grpc, containerPort: 8081}
        - {name: http, containerPort: 8080}
        - {name: debug, containerPort: 6070}
        readinessProbe:
          httpGet: {port: http, path: /healthcheck}
          periodSeconds: 5
          timeoutSeconds: 3
        # /healthcheck fails in a drain, and can be told to fail without Redis. Neither calls for a restart.
        startupProbe:
          httpGet: {port: debug, path: /stats}
          periodSeconds: 1
          timeoutSeconds: 3
          failureThreshold: 120
        livenessProbe:
          httpGet: {port: debug, path: /stats}
          periodSeconds: 10
          timeoutSeconds: 5
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 250m
            memory: 512Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: rules, mountPath: /etc/ration/rules, readOnly: true}
      volumes:
      - name: rules
        configMap: {name: "ration-rules"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ration-redis
  labels:
    app.kubernetes.io/name: ration
    app.kubernetes.io/instance: "ration"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  # Two at once would split the counts.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: ration-redis
      app.kubernetes.io/instance: "ration"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ration-redis
        app.kubernetes.io/instance: "ration"
    spec:
      serviceAccountName: ration
      automountServiceAccountToken: false
      # A Service named "grpc", "debug" or "admin" would otherwise set GRPC_PORT and the like to a URL.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        runAsGroup: 65532
        runAsUser: 65532
      containers:
      - name: redis
        image: "redis:8-alpine"
        command: [redis-server]
        args: [--save, "", --protected-mode, "no", --maxmemory, 256mb, --maxmemory-policy, noeviction]
        ports:
        - {name: redis, containerPort: 6379}
        readinessProbe:
          tcpSocket: {port: redis}
          periodSeconds: 2
        resources:
          requests: {cpu: 100m, memory: 128Mi}
          limits: {memory: 384Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
