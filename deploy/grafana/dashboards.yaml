apiVersion: 1
providers:
  - name: phasetrace
    type: file
    options: {path: /etc/grafana/dashboards}
