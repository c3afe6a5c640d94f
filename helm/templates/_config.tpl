{{- define "longshore.config" -}}
{{- $config := pick .Values "workers" "storage" "streams" }}
{{- if eq .Values.mode "deployment" }}
{{- $_ := set $config "http" (dict "host" "${LONGSHORE_HTTP_HOST:-0.0.0.0}" "port" "${LONGSHORE_HTTP_PORT}" "token" "${LONGSHORE_TOKEN}") }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* Takes a dict: `where` and `settings`. The config is a ConfigMap, which is no place for a secret. */}}
{{- define "longshore.refuseSecrets" -}}
{{- range $key, $value := .settings }}
{{- $isSecret := regexMatch "(?i)(secretAccessKey|awsSecretKey|sessionToken|accountKey|sasToken|connectionString|clientSecret|privateKey)$" $key }}
{{- if and $isSecret (not (regexMatch "\\$\\{\\w+\\}" (toString $value))) }}
{{- fail (printf "%s.%s is a secret: write ${A_VARIABLE} here, and set it from a Secret in env or envFrom." $.where $key) }}
{{- end }}
{{- end }}
{{- end }}

{{/* What values.schema.json cannot say, or cannot say helpfully. */}}
{{- define "longshore.check" -}}
{{- if not .Values.streams }}{{ fail "streams: name at least one stream." }}{{ end }}
{{- range $prefix, $settings := .Values.storage }}
{{- include "longshore.refuseSecrets" (dict "where" (print "storage." $prefix) "settings" $settings) }}
{{- end }}
{{- range $name, $stream := .Values.streams }}
{{- include "longshore.refuseSecrets" (dict "where" (print "streams." $name ".options") "settings" $stream.options) }}
{{- end }}
{{- range $name, $_ := .Values.prometheusRule.silentAfterSeconds }}
{{- if not (hasKey $.Values.streams $name) }}{{ fail (printf "prometheusRule.silentAfterSeconds.%s: there is no such stream." $name) }}{{ end }}
{{- end }}
{{- if and .Values.serviceAccount.existingName .Values.serviceAccount.annotations }}
{{- fail "serviceAccount.annotations cannot be put on an existing account: annotate it yourself." }}
{{- end }}
{{- if eq .Values.mode "cronjob" }}
{{- range list "ingress" "serviceMonitor" "prometheusRule" "grafanaDashboard" }}
{{- if (get $.Values .).enabled }}{{ fail (printf "%s needs mode: deployment, as a cron job serves nothing." .) }}{{ end }}
{{- end }}
{{- else if not .Values.token.secretName }}
{{- fail "token.secretName: name a Secret for the API's token. To make one: kubectl create secret generic longshore-token --from-literal=token=$(openssl rand -hex 24)" }}
{{- end }}
{{- end }}
