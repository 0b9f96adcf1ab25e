{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "ration.name" . }}
  labels: {{- include "ration.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "ration.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* To Kubernetes an empty "from" is everyone, so an empty list must leave its rule out. */}}
  ingress:
  {{- with .Values.networkPolicy.callers }}
  - ports: [{port: 8081}{{ if include "ration.offersHttp" $ }}, {port: 8080}{{ end }}]
    from: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with .Values.networkPolicy.scrapers }}
  - ports: [{port: 6070}]
    from: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with and (include "ration.offersAdmin" .) .Values.networkPolicy.operators }}
  - ports: [{port: 6071}]
    from: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
