route:
  receiver: on-call
  # A shift that shows in many segments is one notification.
  group_by: [alertname, namespace, job, monitor]
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 12h

receivers:
  # Alerts show in Alertmanager's page only, until this receiver is given a destination:
  #   webhook_configs:
  #     - url: https://hooks.example.com/priorwatch
  - name: on-call

inhibit_rules:
  # A stopped monitor explains its own silence.
  - source_matchers: ['alertname="PriorwatchMonitorFailed"']
    target_matchers: ['alertname=~"Priorwatch(NotEstimating|NoData|FallingBehind)"']
    equal: [namespace, job, monitor]
