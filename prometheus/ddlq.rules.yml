groups:
  - name: ddlq
    rules:
      - alert: DdlQueueUnreadable
        expr: ddlq_up == 0 or absent(ddlq_up)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: ddlq is down or cannot read the ON CLUSTER queue, so the other alerts are blind.
      - alert: DdlQueueStuck
        expr: ddlq_findings{severity="critical"} > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The ON CLUSTER queue has a critical finding: {{ $labels.kind }}. Run ddlq doctor."
      - alert: DdlQueueNeedsAttention
        expr: ddlq_findings{severity="warning"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The ON CLUSTER queue has a warning: {{ $labels.kind }}. Run ddlq doctor."
