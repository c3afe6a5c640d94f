{{/* The pod of both modes. */}}
{{- define "longshore.pod" -}}
{{- $isDaemon := eq .Values.mode "deployment" -}}
metadata:
  labels: {{- merge (include "longshore.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 4 }}
  annotations:
    # The config is read once, so a change must replace the pod.
    checksum/config: {{ include "longshore.config" . | sha256sum | quote }}
    {{- with .Values.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  serviceAccountName: {{ .Values.serviceAccount.existingName | default (include "longshore.name" .) }}
  # Longshore never calls Kubernetes. Workload identity mounts a token of its own.
  automountServiceAccountToken: false
  # A Service's variables could shadow ours.
  enableServiceLinks: false
  restartPolicy: {{ ternary "Always" "Never" $isDaemon }}
  # The daemon gives a commit 20 seconds to finish.
  terminationGracePeriodSeconds: 30
  securityContext:
    {{- merge (dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault")) .Values.podSecurityContext | toYaml | nindent 4 }}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" }}
  {{- if $value }}
  {{ $key }}: {{- toYaml $value | nindent 4 }}
  {{- end }}
  {{- end }}
  containers:
    - name: longshore
      image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args: [run, /etc/longshore/config.yaml{{ if not $isDaemon }}, --once{{ end }}]
      env:
        - { name: LONGSHORE_CACHE_DIR, value: {{ if .Values.cache.existingClaim }}/cache{{ else }}/tmp/cache{{ end }} }
        {{- if $isDaemon }}
        - { name: LONGSHORE_HTTP_PORT, value: "8080" }
        - name: LONGSHORE_TOKEN
          valueFrom:
            secretKeyRef: { name: {{ quote .Values.token.secretName }}, key: {{ quote .Values.token.key }} }
        {{- end }}
        {{- with .Values.env }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with .Values.envFrom }}
      envFrom: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if $isDaemon }}
      ports:
        - { name: http, containerPort: 8080 }
      # Readiness is not /readyz, which fails when any one stream does. That would take the API, the metrics and the
      # other streams' webhooks out of the Service just when they are needed.
      {{- range $probe, $timing := dict "startup" (list 2 60) "readiness" (list 10 3) "liveness" (list 20 6) }}
      {{ $probe }}Probe:
        httpGet: { path: /healthz, port: http }
        periodSeconds: {{ first $timing }}
        failureThreshold: {{ last $timing }}
        timeoutSeconds: 5
      {{- end }}
      {{- end }}
      resources: {{- toYaml .Values.resources | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
      volumeMounts:
        - { name: config, mountPath: /etc/longshore, readOnly: true }
        - { name: tmp, mountPath: /tmp }
        {{- if .Values.cache.existingClaim }}
        - { name: cache, mountPath: /cache }
        {{- end }}
        {{- with .Values.volumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - { name: config, configMap: { name: {{ include "longshore.name" . }} } }
    - { name: tmp, emptyDir: {} }
    {{- with .Values.cache.existingClaim }}
    - { name: cache, persistentVolumeClaim: { claimName: {{ quote . }} } }
    {{- end }}
    {{- with .Values.volumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
