# Grafana's bundled InfluxDB data source speaks Flight SQL in its SQL mode, so there is no plugin to install.
apiVersion: 1
datasources:
  - name: ddlq
    uid: ddlq
    type: influxdb
    access: proxy
    url: http://localhost:50051
    jsonData:
      version: SQL
      dbName: ddlq
      insecureGrpc: true # Remove this line if ddlq serves TLS.
      timeInterval: 10s # Below one second, $__dateBin would bin by zero.
    secureJsonData:
      token: $DDLQ_TOKEN
