# The host names are those of deploy/compose.yml.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # List every instance, never a load balancer: only one of them holds a monitor's estimates.
  - job_name: priorwatch
    static_configs:
      - targets: ["priorwatch:9847"]
