apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "ration.name" . }}
  labels: {{- include "ration.labels" . | nindent 4 }}
