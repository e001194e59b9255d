rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: no gateway is ready once the last has gone
    interval: 1m
    input_series:
      - { series: 'onegate_ready{instance="a"}', values: 1+0x5 0+0x14 }
      - { series: 'onegate_ready{instance="b"}', values: 0+0x20 }
    alert_rule_test:
      - { alertname: OnegateDown, eval_time: 7m, exp_alerts: [] }
    promql_expr_test:
      - expr: ALERTS{alertname="OnegateDown", alertstate="firing"} * 1
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="OnegateDown", alertstate="firing", severity="critical"}'
            value: 1

  - name: a gateway that stays disconnected is reported, and a brief outage is not
    interval: 1m
    input_series:
      - { series: 'onegate_database_up{instance="a"}', values: 0+0x20 }
      - { series: 'onegate_database_up{instance="b"}', values: 1+0x19 0 }
    promql_expr_test:
      - expr: ALERTS{alertname="OnegateDatabaseAway", alertstate="firing"} * 1
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="OnegateDatabaseAway", alertstate="firing", severity="critical", instance="a"}'
            value: 1

  - name: shards are counted over all gateways
    interval: 1m
    input_series:
      - { series: 'onegate_shards_owned{instance="a"}', values: 128+0x20 }
      - { series: 'onegate_shards_owned{instance="b"}', values: 128+0x10 0+0x9 }
    alert_rule_test:
      - { alertname: OnegateShardsUnowned, eval_time: 10m, exp_alerts: [] }
    promql_expr_test:
      - expr: ALERTS{alertname="OnegateShardsUnowned", alertstate="firing"} * 1
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="OnegateShardsUnowned", alertstate="firing", severity="critical"}'
            value: 1

  - name: an open circuit is reported once, however many gateways report it
    interval: 1m
    input_series:
      - { series: 'onegate_queues_held{instance="a", name="mail"}', values: 1+0x20 }
      - { series: 'onegate_queues_held{instance="b", name="mail"}', values: 1+0x20 }
      - { series: 'onegate_queues_held{instance="a", name="report"}', values: 0+0x20 }
    promql_expr_test:
      - expr: ALERTS{alertname="OnegateQueueHeld", alertstate="firing"} * 1
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="OnegateQueueHeld", alertstate="firing", severity="critical", name="mail"}'
            value: 1

  - name: one failed run is enough, and an old one is ignored
    interval: 1m
    input_series:
      - { series: 'onegate_jobs_failed_total{kind="schedule", name="digest"}', values: 0+0x15 1+0x4 }
      - { series: 'onegate_jobs_failed_total{kind="schedule", name="tidy"}', values: 0 1+0x19 }
    promql_expr_test:
      - expr: ALERTS{alertname="OnegateScheduleFailed", alertstate="firing"} * 1
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="OnegateScheduleFailed", alertstate="firing", severity="warning", name="digest"}'
            value: 1

  - name: a queue that only fails is reported, and one that rarely does is not
    interval: 1m
    input_series:
      - { series: 'onegate_jobs_failed_total{kind="queue", name="mail"}', values: 0+1x20 }
      - { series: 'onegate_attempts_total{kind="queue", name="mail", outcome="done"}', values: 0+0x20 }
      - { series: 'onegate_jobs_failed_total{kind="queue", name="report"}', values: 0+1x20 }
      - { series: 'onegate_attempts_total{kind="queue", name="report", outcome="done"}', values: 0+100x20 }
    promql_expr_test:
      - expr: ALERTS{alertname="OnegateJobsFailing", alertstate="firing"} * 1
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="OnegateJobsFailing", alertstate="firing", severity="warning", name="mail"}'
            value: 1

  - name: a backlog matters by its age
    interval: 1m
    input_series:
      - { series: 'onegate_oldest_due_job_seconds{name="mail"}', values: 600+60x20 }
      - { series: 'onegate_oldest_due_job_seconds{name="report"}', values: 800+0x20 }
    promql_expr_test:
      - expr: ALERTS{alertname="OnegateBacklogOld", alertstate="firing"} * 1
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="OnegateBacklogOld", alertstate="firing", severity="warning", name="mail"}'
            value: 1

  - name: late schedules count, whatever the queues do
    interval: 1m
    input_series:
      - { series: 'onegate_attempt_lateness_seconds_bucket{kind="schedule", le="30"}', values: 0+60x5 300+0x14 }
      - { series: 'onegate_attempt_lateness_seconds_bucket{kind="schedule", le="60"}', values: 0+60x20 }
      - { series: 'onegate_attempt_lateness_seconds_bucket{kind="schedule", le="+Inf"}', values: 0+60x20 }
      - { series: 'onegate_attempt_lateness_seconds_bucket{kind="queue", le="30"}', values: 0+60000x20 }
      - { series: 'onegate_attempt_lateness_seconds_bucket{kind="queue", le="60"}', values: 0+60000x20 }
      - { series: 'onegate_attempt_lateness_seconds_bucket{kind="queue", le="+Inf"}', values: 0+60000x20 }
    alert_rule_test:
      - { alertname: OnegateSchedulesLate, eval_time: 12m, exp_alerts: [] }
    promql_expr_test:
      - expr: ALERTS{alertname="OnegateSchedulesLate", alertstate="firing"} * 1
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="OnegateSchedulesLate", alertstate="firing", severity="warning"}'
            value: 1

  - name: a slow task is reported
    interval: 1m
    input_series:
      - { series: 'onegate_database_statement_seconds_bucket{task="claim", le="1"}', values: 0+0x20 }
      - { series: 'onegate_database_statement_seconds_bucket{task="claim", le="2.5"}', values: 0+60x20 }
      - { series: 'onegate_database_statement_seconds_bucket{task="claim", le="+Inf"}', values: 0+60x20 }
      - { series: 'onegate_database_statement_seconds_bucket{task="record", le="1"}', values: 0+60x20 }
      - { series: 'onegate_database_statement_seconds_bucket{task="record", le="2.5"}', values: 0+60x20 }
      - { series: 'onegate_database_statement_seconds_bucket{task="record", le="+Inf"}', values: 0+60x20 }
    promql_expr_test:
      - expr: ALERTS{alertname="OnegateDatabaseSlow", alertstate="firing"} * 1
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="OnegateDatabaseSlow", alertstate="firing", severity="warning", task="claim"}'
            value: 1

  - name: a transaction is old after an hour
    interval: 1m
    input_series:
      - { series: 'onegate_database_oldest_transaction_seconds', values: 3000+60x20 }
    alert_rule_test:
      - { alertname: OnegateOldTransaction, eval_time: 12m, exp_alerts: [] }
    promql_expr_test:
      - expr: ALERTS{alertname="OnegateOldTransaction", alertstate="firing"} * 1
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="OnegateOldTransaction", alertstate="firing", severity="warning"}'
            value: 1

  - name: the edge's errors are compared with all its responses
    interval: 1m
    input_series:
      - { series: 'onegate_edge_requests_total{answered_by="app", status="2xx"}', values: 0+100x20 }
      - { series: 'onegate_edge_requests_total{answered_by="app", status="5xx"}', values: 0+1x20 }
      - { series: 'onegate_edge_requests_total{answered_by="gateway", status="5xx"}', values: 0+20x20 }
    promql_expr_test:
      - expr: ALERTS{alertname="OnegateEdgeErrors", alertstate="firing"} * 1
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="OnegateEdgeErrors", alertstate="firing", severity="warning", answered_by="gateway"}'
            value: 1
