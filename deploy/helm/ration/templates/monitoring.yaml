{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "ration.name" . }}
  labels: {{- merge (include "ration.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/instance
  selector:
    matchLabels: {{- include "ration.selector" . | nindent 6 }}
      app.kubernetes.io/component: headless
  endpoints:
  - {port: debug, path: /metrics, interval: {{ quote .Values.serviceMonitor.interval }}}
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "ration.name" . }}
  labels: {{- merge (include "ration.labels" . | fromYaml) .Values.alerts.labels | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "ration.name" . }}-dashboard
  labels: {{- merge (include "ration.labels" . | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  ration.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
