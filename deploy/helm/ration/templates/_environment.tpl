{{/* The variables that name a file from a Secret. Unlike a variable, a file follows its Secret. */}}
{{- define "ration.secretFiles" -}}
{{- $redis := .Values.redis -}}
{{- $files := dict
  "ADMIN_TOKENS_FILE" .Values.admin.tokensFileSecret
  "GRPC_CLIENT_TLS_CACERT" .Values.tls.clientCASecret
  "GRPC_SERVER_TLS_CERT" (dict "name" .Values.tls.secretName "key" "tls.crt")
  "GRPC_SERVER_TLS_KEY" (dict "name" .Values.tls.secretName "key" "tls.key")
  "REDIS_AUTH_FILE" $redis.passwordSecret
  "REDIS_SENTINEL_AUTH_FILE" $redis.sentinelPasswordSecret
  "REDIS_TLS_CACERT" $redis.tls.caSecret
  "REDIS_TLS_CLIENT_CERT" (dict "name" $redis.tls.clientSecretName "key" "tls.crt")
  "REDIS_TLS_CLIENT_KEY" (dict "name" $redis.tls.clientSecretName "key" "tls.key") -}}
{{- range $variable, $secret := $files }}
{{- if not $secret.name }}{{ $_ := unset $files $variable }}{{ end }}
{{- end }}
{{- toYaml $files -}}
{{- end -}}

{{- define "ration.env" -}}
{{- $redis := .Values.redis -}}
{{- $host := .Values.listenAddress -}}
{{- $env := dict
  "RATION_CONFIG" "/etc/ration/rules"
  "HOST" $host "PORT" 8080
  "GRPC_HOST" $host "GRPC_PORT" 8081
  "DEBUG_HOST" $host "DEBUG_PORT" 6070
  "ADMIN_HOST" (ternary "127.0.0.1" $host (empty (include "ration.offersAdmin" .))) "ADMIN_PORT" 6071
  "COUNTER_MEMORY" .Values.counterMemory
  "DRAIN_DELAY" (printf "%ds" (int .Values.drainSeconds))
  "GRPC_MAX_CONNECTION_AGE" .Values.maxConnectionAge -}}
{{- if $redis.bundled.enabled }}{{ $_ := set $env "REDIS_URL" (printf "%s-redis:6379" (include "ration.name" .)) }}{{ end -}}
{{- with $redis.url }}{{ $_ := set $env "REDIS_URL" . }}{{ end -}}
{{- if $redis.urlSecret.name }}{{ $_ := set $env "REDIS_URL" (dict "secretKeyRef" $redis.urlSecret) }}{{ end -}}
{{- if ne $redis.type "single" }}{{ $_ := set $env "REDIS_TYPE" $redis.type }}{{ end -}}
{{- if $redis.tls.enabled }}{{ $_ := set $env "REDIS_TLS" true }}{{ end -}}
{{- if .Values.tls.secretName }}{{ $_ := set $env "GRPC_SERVER_USE_TLS" true }}{{ end -}}
{{- with .Values.admin.tokenSecret }}{{ if .name }}{{ $_ := set $env "ADMIN_TOKEN" (dict "secretKeyRef" .) }}{{ end }}{{ end -}}
{{- range $variable, $_ := include "ration.secretFiles" . | fromYaml }}
{{- $_ := set $env $variable (printf "/etc/ration/secrets/%s" $variable) }}
{{- end -}}
{{- range $name, $value := .Values.env }}
{{- if or (hasKey $env $name) (eq $name "REDIS_URL") }}
{{- fail (printf "env.%s is set by the chart: use the value for it in values.yaml" $name) }}
{{- end }}
{{- if and (not (kindIs "map" $value)) (has $name (list "REDIS_AUTH" "REDIS_SENTINEL_AUTH" "ADMIN_TOKEN" "LOG_HASH_KEY")) }}
{{- fail (printf "env.%s is a secret, which anyone who can read the Deployment would see: give it as {secretKeyRef: {name: ..., key: ...}}" $name) }}
{{- end }}
{{- $_ := set $env $name $value }}
{{- end -}}
{{- if not (hasKey $env "EXPECTED_REPLICAS") }}{{ $_ := set $env "EXPECTED_REPLICAS" (max 1 (include "ration.replicas" .)) }}{{ end -}}
{{- range $name, $value := $env }}
{{- if kindIs "map" $value }}
- {name: {{ $name }}, valueFrom: {{ toJson $value }}}
{{- else }}
{{- /* JSON writes a large number in full, where quote would give 1e+06. */}}
- {name: {{ $name }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}}
{{- end }}
{{- end }}
{{- end -}}
