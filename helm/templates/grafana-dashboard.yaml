{{- if .Values.grafanaDashboard.enabled -}}
{{- $name := include "longshore.name" . }}
{{- $ours := printf "namespace=%q, job=%q" .Release.Namespace $name }}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $panels := list }}
{{- range $at, $panel := .Files.Get "files/grafana-panels.yaml" | fromYamlArray }}
{{- $targets := list }}
{{- range $legend, $query := $panel.queries }}
{{- $expr := $query | replace "STREAMS" "RELEASE, stream=~\"$stream\"" | replace "RELEASE" $ours }}
{{- $targets = append $targets (dict "refId" (print "Q" (len $targets)) "expr" $expr "legendFormat" $legend) }}
{{- end }}
{{- $panels = append $panels (dict
  "id" (add1 $at) "type" "timeseries" "title" $panel.title "datasource" $source "targets" $targets
  "gridPos" (dict "w" 8 "h" 8 "x" (mul 8 (mod $at 3)) "y" (mul 8 (div $at 3)))
  "fieldConfig" (dict "defaults" (dict "unit" $panel.unit "min" 0) "overrides" list)) }}
{{- end }}
{{- $variables := list
  (dict "name" "datasource" "type" "datasource" "query" "prometheus")
  (dict "name" "stream" "type" "query" "datasource" $source "refresh" 2 "multi" true "includeAll" true
    "current" (dict "text" "All" "value" "$__all")
    "query" (printf "label_values(longshore_stream_up{%s}, stream)" $ours)) }}
{{- $id := printf "%s/%s" .Release.Namespace $name -}}
apiVersion: v1
kind: ConfigMap
{{ include "longshore.metadata" (dict "root" . "suffix" "-grafana" "labels" .Values.grafanaDashboard.labels) }}
data:
  {{ .Release.Namespace }}-{{ $name }}.json: |
    {{- dict "uid" (sha256sum $id | trunc 16) "title" (print "Longshore: " $id) "schemaVersion" 39 "refresh" "30s"
      "time" (dict "from" "now-6h" "to" "now") "templating" (dict "list" $variables) "panels" $panels
      | toPrettyJson | nindent 4 }}
{{- end }}
