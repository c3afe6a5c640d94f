{{- with .Values.ingress }}
{{- if .enabled -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "longshore.metadata" (dict "root" $ "annotations" .annotations) }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecretName }}
  tls:
    - { hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecretName }} }
  {{- end }}
  rules:
    - host: {{ required "ingress.host: name the host." .host | quote }}
      http:
        paths:
          {{- range $path, $type := dict "/" "Exact" "/ui" "Prefix" "/v1" "Prefix" }}
          - path: {{ $path }}
            pathType: {{ $type }}
            backend:
              service: { name: {{ include "longshore.name" $ }}, port: { name: http } }
          {{- end }}
{{- end }}
{{- end }}
