{{- define "ration.callerPorts" -}}
- {name: grpc, port: 8081, targetPort: grpc, appProtocol: {{ ternary "grpc" "tls" (empty .Values.tls.secretName) }}}
{{- if include "ration.offersHttp" . }}
- {name: http, port: 8080, targetPort: http}
{{- end }}
{{- end -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "ration.name" . }}
  labels: {{- include "ration.labels" . | nindent 4 }}
  {{- with .Values.serviceAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector: {{- include "ration.selector" . | nindent 4 }}
  ports: {{- include "ration.callerPorts" . | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "ration.name" . }}-headless
  labels: {{- include "ration.labels" . | nindent 4 }}
    app.kubernetes.io/component: headless
spec:
  clusterIP: None
  selector: {{- include "ration.selector" . | nindent 4 }}
  ports: {{- include "ration.callerPorts" . | nindent 2 }}
  - {name: debug, port: 6070, targetPort: debug, appProtocol: http}
  {{- if include "ration.offersAdmin" . }}
  - {name: admin, port: 6071, targetPort: admin}
  {{- end }}
