{{- include "longshore.check" . -}}
apiVersion: v1
kind: ConfigMap
{{ include "longshore.metadata" (dict "root" .) }}
data:
  config.yaml: | {{- include "longshore.config" . | nindent 4 }}
