# Prometheus rules for sinks that run with --metrics, and are scraped as the job "onceward".
# docs/operations.md says what to do for each.
groups:
  - name: onceward
    rules:
      - alert: OncewardDown
        expr: up{job="onceward"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The sink on {{ $labels.instance }} does not run"
      - alert: OncewardStoreDown
        expr: onceward_store_outage_seconds > 300
        labels: {severity: critical}
        annotations:
          summary: "The sink on {{ $labels.instance }} cannot reach its store"
      - alert: OncewardStuck
        expr: onceward_checkpoint_age_seconds > 600 and onceward_store_up == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The sink on {{ $labels.instance }} saves no checkpoint"
      - alert: OncewardGap
        expr: onceward_gaps_total > (onceward_gaps_total offset 1h or onceward_gaps_total * 0)
        labels: {severity: critical}
        annotations:
          summary: "The sink on {{ $labels.instance }} has gone past lines that it could not read"
      - alert: OncewardLag
        expr: onceward_lag_seconds > 900 and onceward_store_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The sink on {{ $labels.instance }} is behind its source"
      - alert: OncewardUnreadable
        expr: onceward_unreadable_files > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The sink on {{ $labels.instance }} cannot read some of its sources"
      - alert: OncewardRetries
        expr: increase(onceward_store_retries_total[30m]) > 100 and onceward_store_up == 1
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: "The store of the sink on {{ $labels.instance }} fails many requests"
