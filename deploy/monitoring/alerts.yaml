# Prometheus alert rules. Test them with `promtool test rules alerts.test.yaml`.
groups:
  - name: onegate
    rules:
      - alert: OnegateDown
        expr: absent(onegate_ready == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No gateway is ready"
          description: Nothing is delivered. Look at the gateways, their database, and the token that Prometheus scrapes with.

      - alert: OnegateDatabaseAway
        expr: onegate_database_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database"
          description: Its API responds with 503 and it starts no jobs. Its log has the cause.

      - alert: OnegateShardsUnowned
        expr: sum by (job) (onegate_shards_owned) < 256
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Some shards have no gateway"
          description: Their installations get no jobs, unless a gateway that is not scraped owns them.

      - alert: OnegateQueueHeld
        expr: max by (job, app, env, name) (onegate_queues_held) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The circuit is open for {{ $labels.app }}/{{ $labels.env }}/{{ $labels.name }}"
          description: The app is down or rejects the signature. Delivery resumes automatically once the app is fixed.

      - alert: OnegateScheduleFailed
        expr: sum by (job, app, env, name) (increase(onegate_jobs_failed_total{kind="schedule"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "A run of {{ $labels.app }}/{{ $labels.env }}/{{ $labels.name }} failed"
          description: The dashboard has its error, and can replay it.

      - alert: OnegateJobsFailing
        expr: |
          sum by (job, app, env, name) (rate(onegate_jobs_failed_total{kind!="schedule"}[10m]))
            > 0.05 * sum by (job, app, env, name) (rate(onegate_attempts_total{kind!="schedule", outcome="done"}[10m]))
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Jobs of {{ $labels.app }}/{{ $labels.env }}/{{ $labels.name }} are failing"
          description: More than one fails for every twenty that are done. The dashboard has their errors, and can replay them.

      - alert: OnegateBacklogOld
        expr: max by (job, app, env, name) (onegate_oldest_due_job_seconds) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Jobs of {{ $labels.app }}/{{ $labels.env }}/{{ $labels.name }} have waited over 15 minutes"
          description: The handler is slow, or a limit on concurrency or rate is too low for the enqueue rate.

      - alert: OnegateSchedulesLate
        expr: histogram_quantile(0.99, sum by (job, le) (rate(onegate_attempt_lateness_seconds_bucket{kind="schedule"}[5m]))) > 30
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Schedules start over 30 seconds late"
          description: Runs outlast their interval, or the gateways or the database are overloaded.

      - alert: OnegateDatabaseSlow
        expr: histogram_quantile(0.99, sum by (job, task, le) (rate(onegate_database_statement_seconds_bucket{task=~"enqueue|claim|record"}[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Statements of the task {{ $labels.task }} take over a second"
          description: Look at the database's disk, locks and vacuum.

      - alert: OnegateOldTransaction
        expr: max by (job) (onegate_database_oldest_transaction_seconds) > 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A transaction or snapshot has been open for over an hour"
          description: Vacuum cannot clean the live table, which grows until it ends. Find it in pg_stat_activity, pg_prepared_xacts or pg_replication_slots.

      - alert: OnegateEdgeErrors
        expr: |
          sum by (job, answered_by) (rate(onegate_edge_requests_total{status="5xx"}[5m]))
            > on (job) group_left 0.05 * sum by (job) (rate(onegate_edge_requests_total[5m]))
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over 5% of the edge's responses are errors from the {{ $labels.answered_by }}"
          description: The gateway's own errors mean that an app did not respond, and its log names the app.
