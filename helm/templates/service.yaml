{{- if eq .Values.mode "deployment" -}}
apiVersion: v1
kind: Service
{{ include "longshore.metadata" (dict "root" .) }}
spec:
  selector: {{- include "longshore.selector" . | nindent 4 }}
  ports:
    - { name: http, port: 8080, targetPort: http }
{{- end }}
