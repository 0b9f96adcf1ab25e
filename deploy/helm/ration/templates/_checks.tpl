{{/* Values that the schema allows, but that would give wrong limits or be silently unused. */}}
{{- define "ration.check" -}}
{{- $redis := .Values.redis -}}
{{- if not .Values.image.repository -}}
{{- fail "set image.repository to where you pushed the image; only a released chart has a default" -}}
{{- end -}}
{{- if and (not (include "ration.hasRedis" .)) (or .Values.autoscaling.enabled (gt (include "ration.replicas" . | int) 1)) -}}
{{- fail "several replicas or autoscaling need Redis, or each replica would admit the whole limit: set redis.url, or redis.bundled.enabled for a trial" -}}
{{- end -}}
{{- if gt (list $redis.url $redis.urlSecret.name $redis.bundled.enabled | compact | len) 1 -}}
{{- fail "give only one of redis.url, redis.urlSecret and redis.bundled" -}}
{{- end -}}
{{- if regexMatch ":[^/@,]*@" $redis.url -}}
{{- fail "redis.url holds a password, which anyone who can read the Deployment would see: use redis.passwordSecret or redis.urlSecret" -}}
{{- end -}}
{{- if and (eq $redis.type "single") (contains "," $redis.url) -}}
{{- fail "redis.url is a list: set redis.type to sentinel or cluster" -}}
{{- end -}}
{{- if and (eq $redis.type "sentinel") $redis.url (not (contains "," $redis.url)) -}}
{{- fail "for sentinel, redis.url is the primary's name and then the sentinels: name,host:port,..." -}}
{{- end -}}
{{- $hasCertificates := or $redis.tls.caSecret.name $redis.tls.clientSecretName -}}
{{- $hasOptions := or (ne $redis.type "single") $redis.passwordSecret.name $redis.sentinelPasswordSecret.name $redis.tls.enabled $hasCertificates -}}
{{- if and $hasOptions (not (or $redis.url $redis.urlSecret.name)) -}}
{{- fail "Redis's type, passwords and TLS need redis.url or redis.urlSecret" -}}
{{- end -}}
{{- if and $hasCertificates (not $redis.tls.enabled) -}}
{{- fail "Redis's certificates need redis.tls.enabled" -}}
{{- end -}}
{{- if and .Values.tls.clientCASecret.name (not .Values.tls.secretName) -}}
{{- fail "tls.clientCASecret needs tls.secretName" -}}
{{- end -}}
{{- if and .Values.rules .Values.rulesConfigMap -}}
{{- fail "give rules or rulesConfigMap, not both" -}}
{{- end -}}
{{- with .Values.autoscaling -}}
{{- if and .enabled (gt (int .minReplicas) (int .maxReplicas)) -}}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" -}}
{{- end -}}
{{- end -}}
{{- end -}}
