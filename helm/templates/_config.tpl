{{- define "longshore.config" -}}
{{- $config := pick .Values "workers" "storage" "defaults" "streams" }}
{{- with .Values.alerts }}{{ $_ := set $config "alerts" . }}{{ end }}
{{- if eq .Values.mode "deployment" }}
{{- $_ := set $config "http" (dict "host" "${LONGSHORE_HTTP_HOST:-0.0.0.0}" "port" "${LONGSHORE_HTTP_PORT}" "token" "${LONGSHORE_TOKEN}") }}
{{- else if (.Values.executor).temporal }}
{{- /* Only the workers listen, for probes and metrics, which no token guards. */}}
{{- $_ := set $config "http" (dict "allowUnauthenticated" true) }}
{{- end }}
{{- if gt (int .Values.replicas) 1 }}{{ $_ := set $config "failover" (.Values.failover | default true) }}{{ end }}
{{- with .Values.executor }}{{ $_ := set $config "executor" . }}{{ end }}
{{- toYaml $config }}
{{- end }}

{{/* Takes a dict: `where` and `settings`, at any depth. The config is a ConfigMap, which is no place for a secret. */}}
{{- define "longshore.refuseSecrets" -}}
{{- range $key, $value := .settings }}
{{- $where := print $.where "." $key }}
{{- if or (kindIs "map" $value) (kindIs "slice" $value) }}
{{- include "longshore.refuseSecrets" (dict "where" $where "settings" $value) }}
{{- else }}
{{- $text := toString $value }}
{{- $isSecret := regexMatch "(?i)(secretAccessKey|awsSecretKey|sessionToken|accountKey|sasToken|connectionString|clientSecret|privateKey|password|passphrase|apiKey|accessToken|catalog.token)$" $where }}
{{- $inUrl := regexFind "(?i)^(jdbc:)?(postgres(ql)?|mysql|mariadb)://([^/@:]*:[^@]+@|.*[?&](ssl)?password=[^&]+)" $text }}
{{- if and (or $isSecret $inUrl) (not (regexMatch "\\$\\{\\w+\\}" (ternary $text $inUrl $isSecret))) }}
{{- fail (printf "%s %s a secret: write ${A_VARIABLE} here, and set it from a Secret in env or envFrom." $where (ternary "is" "holds" $isSecret)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* What values.schema.json cannot say, or cannot say helpfully. */}}
{{- define "longshore.check" -}}
{{- if not .Values.streams }}{{ fail "streams: name at least one stream." }}{{ end }}
{{- range $key, $settings := pick .Values "storage" "executor" }}
{{- include "longshore.refuseSecrets" (dict "where" $key "settings" $settings) }}
{{- end }}
{{- with (.Values.alerts).webhook }}
{{- if not (contains "${" .) }}{{ fail "alerts.webhook is a secret. Write it as ${VARIABLE}, and set that from a Secret in env." }}{{ end }}
{{- end }}
{{- include "longshore.refuseSecrets" (dict "where" "defaults" "settings" (omit (.Values.defaults | default dict) "expectations" "transform")) }}
{{- range $name, $stream := .Values.streams }}
{{- include "longshore.refuseSecrets" (dict "where" (print "streams." $name) "settings" (omit $stream "expectations" "transform")) }}
{{- end }}
{{- range $name, $_ := .Values.prometheusRule.silentAfterSeconds }}
{{- if not (hasKey $.Values.streams $name) }}{{ fail (printf "prometheusRule.silentAfterSeconds.%s: there is no such stream." $name) }}{{ end }}
{{- end }}
{{- if and .Values.serviceAccount.existingName .Values.serviceAccount.annotations }}
{{- fail "serviceAccount.annotations cannot be put on an existing account: annotate it yourself." }}
{{- end }}
{{- if and (gt (int .Values.replicas) 1) .Values.cache.existingClaim }}
{{- fail "cache.existingClaim is for one replica. With more, each keeps its own index up to date, and needs no claim." }}
{{- end }}
{{- with (.Values.workerPods).autoscaling }}
{{- if .enabled }}
{{- if not ($.Values.executor).temporal }}{{ fail "workerPods.autoscaling needs executor.temporal, without which there are no worker pods." }}{{ end }}
{{- if not .prometheusAddress }}{{ fail "workerPods.autoscaling.prometheusAddress: name the Prometheus that scrapes Longshore." }}{{ end }}
{{- if gt (int .minReplicas) (int .maxReplicas) }}{{ fail "workerPods.autoscaling.minReplicas is above maxReplicas." }}{{ end }}
{{- if eq $.Values.mode "cronjob" }}{{ fail "workerPods.autoscaling needs mode: deployment, as a cron job reports no backlog." }}{{ end }}
{{- end }}
{{- end }}
{{- if eq .Values.mode "cronjob" }}
{{- if gt (int .Values.replicas) 1 }}{{ fail "replicas needs mode: deployment, as a cron job has nothing to take over." }}{{ end }}
{{- range list "ingress" "serviceMonitor" "prometheusRule" "grafanaDashboard" }}
{{- if (get $.Values .).enabled }}{{ fail (printf "%s needs mode: deployment, as a cron job serves nothing." .) }}{{ end }}
{{- end }}
{{- else if not .Values.token.secretName }}
{{- fail "token.secretName: name a Secret for the API's token. To make one: kubectl create secret generic longshore-token --from-literal=token=$(openssl rand -hex 24)" }}
{{- end }}
{{- end }}
