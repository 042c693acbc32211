rule_files:
  - ../../prometheus/ddlq.rules.yml
tests:
  - interval: 1m
    input_series:
      - series: ddlq_up
        values: 1x9 0x9
      - series: ddlq_findings{kind="host-down",severity="critical"}
        values: 0x2 1x6 stale
    promql_expr_test:
      - { expr: "count(ALERTS)", eval_time: 1m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples: [{ labels: '{alertname="DdlQueueStuck"}', value: 1 }]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples: [{ labels: '{alertname="DdlQueueUnreadable"}', value: 1 }]
