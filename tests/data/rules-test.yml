rule_files:
  - ../../prometheus/ddlq.rules.yml
tests:
  - name: a finding fires and ends, and then the ensemble cannot be read
    interval: 1m
    input_series:
      - { series: ddlq_up, values: 1x11 0x9 }
      - { series: 'ddlq_findings{kind="host-down",severity="critical"}', values: 0x2 1x5 0x2 stale }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="DdlQueueStuck"}', value: 1 }
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 18m
        exp_samples:
          - { labels: '{alertname="DdlQueueUnreadable"}', value: 1 }

  - name: one of several dies, beside a dead target that is no ddlq
    interval: 1m
    input_series:
      - { series: 'up{job="all",instance="a"}', values: 1x120 }
      - { series: 'ddlq_up{job="all",instance="a"}', values: 1x120 }
      - { series: 'up{job="all",instance="b"}', values: 1x4 0x115 }
      - { series: 'ddlq_up{job="all",instance="b"}', values: 1x4 stale }
      - { series: 'up{job="all",instance="other"}', values: 0x120 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - { labels: '{alertname="DdlQueueUnreadable",instance="b"}', value: 1 }
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - { labels: '{alertname="DdlQueueUnreadable",instance="b"}', value: 1 }

  - name: every other scrape fails
    interval: 1m
    input_series:
      - { series: 'up{job="ddlq",instance="a"}', values: 1 0 1 0 1 0 1 0 }
      - { series: 'ddlq_up{job="ddlq",instance="a"}', values: &now-and-then 1 stale 1 stale 1 stale 1 stale }
      - { series: 'ddlq_findings{instance="a",kind="stuck-mutation",severity="critical"}', values: *now-and-then }
      - { series: 'ddlq_findings{instance="a",kind="replica-behind",severity="warning"}', values: *now-and-then }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - { labels: '{alertname="DdlQueueStuck",instance="a"}', value: 1 }
          - { labels: '{alertname="DdlQueueNeedsAttention",instance="a"}', value: 1 }

  - name: what cannot be read has an alert of its own
    interval: 1m
    input_series:
      - { series: ddlq_up, values: 1x9 }
      - { series: 'ddlq_findings{kind="incomplete-reading",severity="warning"}', values: 1x9 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - { labels: '{alertname="DdlQueuePartlyUnreadable"}', value: 1 }

  - name: no ddlq was ever scraped
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="DdlQueueUnreadable"}', value: 1 }

  - name: in a fleet, an alert names its source
    interval: 1m
    input_series:
      - { series: 'ddlq_up{instance="a",source="eu"}', values: 1x9 }
      - { series: 'ddlq_up{instance="a",source="us"}', values: 0x9 }
    alert_rule_test:
      - alertname: DdlQueueUnreadable
        eval_time: 7m
        exp_alerts:
          - exp_labels: { instance: a, source: us, severity: critical }
            exp_annotations:
              summary: ddlq a is down or cannot read the ON CLUSTER queue of us, so its other alerts are blind.
