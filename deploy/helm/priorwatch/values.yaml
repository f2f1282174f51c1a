image:
  # Required: where you pushed the image built from deploy/Dockerfile.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Replicas share the input partitions. One of them estimates each monitor.
replicas: 1

kafka:
  # Required.
  brokers: ""
  prefix: priorwatch
  # Passed to librdkafka. They go into a ConfigMap, so keep secrets out.
  properties: {}
  # Properties read from `existingSecret`, as property: key.
  secretProperties: {}

# Required: the [monitors.NAME] tables of the configuration, and any others but [kafka] and [http], as TOML.
config: ""

# Mounted at /etc/priorwatch/references. Give one of the two.
references:
  # The name of a ConfigMap, which holds at most 1 MiB.
  configMap: ""
  # Any volume source, such as {persistentVolumeClaim: {claimName: references}}.
  volume: {}

# The name of a Secret to mount at /etc/priorwatch/secrets: passwords, certificates, keys.
existingSecret: ""

# As in a container: PRIORWATCH__... overrides, RUST_LOG.
env: []
envFrom: []

service:
  type: ClusterIP
  port: 9847

# The next two need the Prometheus Operator. `labels` must match what your Prometheus selects.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

# The rules cover every release, so enable them in one release for each Prometheus.
prometheusRule:
  enabled: false
  labels: {}
  # Overrides of the priorwatch:threshold:NAME rules, as NAME: number.
  thresholds: {}

# A ConfigMap for the dashboard sidecar of Grafana's chart.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"

# Enough for one monitor with the default `memory`.
resources:
  requests:
    cpu: 250m
    memory: 512Mi
  limits:
    memory: 1Gi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
