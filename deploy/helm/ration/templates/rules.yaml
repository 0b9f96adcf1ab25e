{{- if not .Values.rulesConfigMap }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "ration.name" . }}-rules
  labels: {{- include "ration.labels" . | nindent 4 }}
{{- with .Values.rules }}
data: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
