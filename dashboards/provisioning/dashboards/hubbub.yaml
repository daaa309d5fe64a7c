apiVersion: 1
providers:
  - name: hubbub
    folder: Hubbub
    type: file
    options:
      path: /etc/grafana/dashboards
