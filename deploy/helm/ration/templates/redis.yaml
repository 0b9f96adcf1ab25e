{{- if .Values.redis.bundled.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "ration.name" . }}-redis
  labels: {{- include "ration.labels" . | nindent 4 }}
spec:
  replicas: 1
  # Two at once would split the counts.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "ration.redisSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "ration.redisSelector" . | nindent 8 }}
    spec:
      {{- include "ration.pod" . | nindent 6 }}
      containers:
      - name: redis
        image: {{ quote .Values.redis.bundled.image }}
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
        {{- include "ration.containerSecurity" . | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "ration.name" . }}-redis
  labels: {{- include "ration.labels" . | nindent 4 }}
spec:
  selector: {{- include "ration.redisSelector" . | nindent 4 }}
  ports:
  - {name: tcp-redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "ration.name" . }}-redis
  labels: {{- include "ration.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "ration.redisSelector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 6379}]
    from:
    - podSelector:
        matchLabels: {{- include "ration.selector" . | nindent 10 }}
{{- end }}
