image:
  repository: registry.example.com/priorwatch

replicas: 2

kafka:
  brokers: kafka.example.com:9093
  properties:
    security.protocol: SASL_SSL
    sasl.mechanism: SCRAM-SHA-512
    sasl.username: priorwatch
  secretProperties:
    sasl.password: password

existingSecret: priorwatch-kafka

references:
  configMap: priorwatch-references

config: |
  [monitors.classifier]
  topic = "scores"
  reference = "/etc/priorwatch/references/reference.parquet"
  windows = ["5m", "1h/5m"]

serviceMonitor:
  enabled: true

prometheusRule:
  enabled: true
  thresholds:
    rejected_share: 0.05

dashboards:
  enabled: true
