apiVersion: 1
providers:
  - name: ddlq
    folder: ddlq
    type: file
    options:
      path: /var/lib/grafana/dashboards/ddlq
