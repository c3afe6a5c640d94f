# deployment: the daemon, with its API, dashboard and metrics. cronjob: `longshore run --once` on a schedule.
mode: deployment

# With two or more, one leads each stream and the others are ready to take over. A disruption budget comes with them.
replicas: 1
failover:
  # How long a leader may be silent before it is replaced.
  timeout: 10 seconds

image:
  # Build the Dockerfile, push it, and name it here. For worker pods, build it with --build-arg TEMPORAL=true.
  repository: longshore
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# `streams` and `storage` are those of the config file. A secret is written as ${VARIABLE}, and set in `env`.
#   orders:
#     source: s3://landing/orders
#     options: { cloudFiles.format: json }
#     sink: { path: s3://lake/orders }
#     checkpointLocation: s3://lake/_checkpoints/orders
streams: {}
storage: {}
# Keys for all streams. Here each stream still names its own source and sink.
defaults: {}
# As in the config file, such as { webhook: "${SLACK_WEBHOOK}" }.
alerts: {}
# Each worker thread wants a core and 256 MiB. Left to itself, the daemon would count the node's cores.
workers: 2

# As in the config file. With it, worker pods read the files, and the daemon only finds them and commits.
#   temporal: { address: "temporal-frontend.temporal:7233", namespace: default, taskQueue: longshore }
executor: {}

# They get the daemon's config, env, volumes and service account, and `workers` threads each.
workerPods:
  replicas: 2
  # Each of these that is empty is the daemon's.
  resources: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # In place of `replicas`. It needs KEDA, and a Prometheus that scrapes the daemon as the serviceMonitor has it do.
  autoscaling:
    enabled: false
    prometheusAddress: ""
    minReplicas: 1
    maxReplicas: 10
    # There is a worker for each so much of the backlog, by whichever of the two asks for more.
    bytesPerWorker: 5000000000
    filesPerWorker: 20000

# The Secret that holds the token of the API, the dashboard and the webhook. A deployment needs it.
token:
  secretName: ""
  key: token

# As in a container: these bring in Secrets, and mount key files or a shared landing folder.
env: []
envFrom: []
volumes: []
volumeMounts: []

# For workload identity, annotate the account. Azure also wants azure.workload.identity/use: "true" in podLabels.
serviceAccount:
  # Empty makes an account for this release.
  existingName: ""
  annotations: {}

cache:
  # The index is rebuilt from the checkpoint at each start. A claim saves that time, and is never required.
  # It is for one replica.
  existingClaim: ""

cronJob:
  schedule: "*/15 * * * *"
  timeZone: Etc/UTC
  # What a run has committed by then stays, and the next run goes on from there.
  activeDeadlineSeconds: 21600

resources:
  requests: { cpu: 500m, memory: 1Gi }
  limits: { memory: 2Gi }

# Added to what the restricted level requires. OpenShift assigns these itself: set each to null there.
podSecurityContext: { runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000 }
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

# It routes the dashboard and /v1, and not /metrics or the probes, which ask for no token.
ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecretName: ""
  annotations: {}

networkPolicy:
  enabled: false
  # The peers that may connect: Prometheus, the ingress controller, senders of events. Empty admits nobody.
  from: []
  # Egress rules, to which DNS is added. Empty leaves egress open, as the stores' addresses are rarely fixed.
  egress: []

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}
  # How long a file may wait before the stream counts as behind.
  behindAfterSeconds: 900
  # The share of rows that may have rescued values.
  rescuedShare: 0.01
  # For each stream whose supplier should be watched, the longest usual gap between files: { orders: 7200 }
  silentAfterSeconds: {}

# A ConfigMap for Grafana's sidecar to pick up.
grafanaDashboard:
  enabled: false
  labels: { grafana_dashboard: "1" }
