{{- if not .Values.serviceAccount.existingName -}}
apiVersion: v1
kind: ServiceAccount
{{ include "longshore.metadata" (dict "root" . "annotations" .Values.serviceAccount.annotations) }}
{{- end }}
