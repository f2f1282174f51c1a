apiVersion: 1

providers:
  - name: priorwatch
    folder: priorwatch
    type: file
    options:
      path: /etc/grafana/dashboards
