apiVersion: 1
providers:
  - name: coderung
    type: file
    options:
      path: /etc/grafana/dashboards
