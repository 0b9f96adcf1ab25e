{{/* Short enough to take the longest suffix. */}}
{{- define "ration.name" -}}
{{- $name := ternary .Release.Name (printf "%s-ration" .Release.Name) (has "ration" (splitList "-" .Release.Name)) -}}
{{- .Values.fullnameOverride | default $name | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "ration.selector" -}}
app.kubernetes.io/name: ration
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "ration.redisSelector" -}}
app.kubernetes.io/name: ration-redis
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "ration.labels" -}}
{{ include "ration.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "ration.image" -}}
{{- with .Values.image -}}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* These three are empty for no. */}}
{{- define "ration.hasRedis" -}}
{{- with .Values.redis }}{{ if or (trim .url) .urlSecret.name .bundled.enabled }}yes{{ end }}{{ end -}}
{{- end -}}

{{- define "ration.offersAdmin" -}}
{{- with .Values.admin }}{{ if or .tokenSecret.name .tokensFileSecret.name }}yes{{ end }}{{ end -}}
{{- end -}}

{{/* The HTTP port would be a way round client certificates. */}}
{{- define "ration.offersHttp" -}}
{{- if not .Values.tls.clientCASecret.name }}yes{{ end -}}
{{- end -}}

{{/* The most replicas that there may be. */}}
{{- define "ration.replicas" -}}
{{- if .Values.autoscaling.enabled }}{{ int .Values.autoscaling.maxReplicas }}
{{- else if not (kindIs "invalid" .Values.replicas) }}{{ int .Values.replicas }}
{{- else if include "ration.hasRedis" . }}2
{{- else }}1
{{- end -}}
{{- end -}}

{{- define "ration.mebibytes" -}}
{{- $text := ternary . (toJson .) (kindIs "string" .) -}}
{{- $number := regexFind "^[0-9.]+" $text -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 -}}
{{- $unit := get $units (trimPrefix $number $text) -}}
{{- if not (and $number $unit) }}{{ fail (printf "%s is not a size such as 512Mi or 2Gi" $text) }}{{ end -}}
{{- divf (mulf $number $unit) 1048576 | int -}}
{{- end -}}

{{/* Beside the counters there are the allocator's slack, tables that are growing, rules and connections. */}}
{{- define "ration.resources" -}}
{{- $counters := include "ration.mebibytes" (trimSuffix "B" .Values.counterMemory) -}}
{{- $needed := add $counters (div $counters 2) 128 -}}
{{- $resources := deepCopy (.Values.resources | default dict) -}}
{{- $limit := ($resources.limits).memory | default (printf "%dMi" $needed) -}}
{{- if lt (include "ration.mebibytes" $limit | int64) $needed -}}
{{- fail (printf "resources.limits.memory is %v, but a counterMemory of %s needs %dMi: raise the one or lower the other" $limit .Values.counterMemory $needed) -}}
{{- end -}}
{{- toYaml (merge $resources (dict "limits" (dict "memory" $limit) "requests" (dict "memory" $limit))) -}}
{{- end -}}

{{/* What both kinds of pod have. */}}
{{- define "ration.pod" -}}
serviceAccountName: {{ include "ration.name" . }}
automountServiceAccountToken: false
# A Service named "grpc", "debug" or "admin" would otherwise set GRPC_PORT and the like to a URL.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- range $name, $id := pick .Values "runAsUser" "runAsGroup" }}
  {{- if not (kindIs "invalid" $id) }}
  {{ $name }}: {{ int64 $id }}
  {{- end }}
  {{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
{{- range . }}
- name: {{ quote . }}
{{- end }}
{{- end }}
{{- range $name, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" }}
{{- if $value }}
{{ toYaml (dict $name $value) }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "ration.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}
