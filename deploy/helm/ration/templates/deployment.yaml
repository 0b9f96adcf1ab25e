{{- include "ration.check" . }}
{{- $secretFiles := include "ration.secretFiles" . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "ration.name" . }}
  labels: {{- include "ration.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ include "ration.replicas" . }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # Time for callers to find a new pod before the next old one goes.
  minReadySeconds: 10
  selector:
    matchLabels: {{- include "ration.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "ration.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "ration.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 15 }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.topologySpread.keys }}
      topologySpreadConstraints:
      {{- range . }}
      - topologyKey: {{ quote . }}
        maxSkew: 1
        whenUnsatisfiable: {{ $.Values.topologySpread.whenUnsatisfiable }}
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {{- include "ration.selector" $ | nindent 12 }}
      {{- end }}
      {{- end }}
      containers:
      - name: ration
        image: {{ include "ration.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [/bin/ration]
        env: {{- include "ration.env" . | trim | nindent 8 }}
        ports:
        - {name: grpc, containerPort: 8081}
        - {name: http, containerPort: 8080}
        - {name: debug, containerPort: 6070}
        {{- if include "ration.offersAdmin" . }}
        - {name: admin, containerPort: 6071}
        {{- end }}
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
        resources: {{- include "ration.resources" . | nindent 10 }}
        {{- include "ration.containerSecurity" . | nindent 8 }}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: rules, mountPath: /etc/ration/rules, readOnly: true}
        {{- if $secretFiles }}
        - {name: secrets, mountPath: /etc/ration/secrets, readOnly: true}
        {{- end }}
      volumes:
      - name: rules
        configMap: {name: {{ .Values.rulesConfigMap | default (printf "%s-rules" (include "ration.name" .)) | quote }}}
      {{- with $secretFiles }}
      - name: secrets
        projected:
          sources:
          {{- range $variable, $secret := . }}
          - secret: {name: {{ quote $secret.name }}, items: [{key: {{ quote $secret.key }}, path: {{ $variable }}}]}
          {{- end }}
      {{- end }}
