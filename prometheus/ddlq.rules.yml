# A failed scrape, or one that could not read the queue, leaves a hole in every series, and a hole would start `for` anew.
# So each rule goes by the latest value of the last minutes. Scrape at least once a minute.
groups:
  - name: ddlq
    rules:
      # The three parts: it answers but cannot read; it has answered before and no longer does; no ddlq answers at all.
      - alert: DdlQueueUnreadable
        expr: >-
          max_over_time(ddlq_up[3m]) == 0
          or (max_over_time(up[3m]) == 0 and on (job, instance) present_over_time(ddlq_up[30d]))
          or absent_over_time(ddlq_up[3m])
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "ddlq {{ $labels.instance }} is down or cannot read the ON CLUSTER queue{{ with $labels.source }} of {{ . }}{{ end }}, so its other alerts are blind."
      - alert: DdlQueueStuck
        expr: last_over_time(ddlq_findings{severity="critical"}[5m]) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "DDL is held up{{ with $labels.source }} in {{ . }}{{ end }}: {{ $labels.kind }}. Run ddlq doctor."
      - alert: DdlQueueNeedsAttention
        expr: last_over_time(ddlq_findings{severity="warning", kind!="incomplete-reading"}[5m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "DDL needs attention{{ with $labels.source }} in {{ . }}{{ end }}: {{ $labels.kind }}. Run ddlq doctor, and ddlq ack for a failure that has been dealt with."
      - alert: DdlQueuePartlyUnreadable
        expr: last_over_time(ddlq_findings{severity="warning", kind="incomplete-reading"}[5m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "ddlq {{ $labels.instance }} cannot read znodes that its verdict{{ with $labels.source }} on {{ . }}{{ end }} needs, so trouble may be hidden. Run ddlq doctor."
