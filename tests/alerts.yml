# For `promtool test rules`: each sink has the trouble that it is named after, and raises only that alert.
rule_files: [../examples/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="onceward", instance="idle"}', values: 1x60}
      - {series: 'onceward_store_up{instance="idle"}', values: 1x60}
      - {series: 'onceward_checkpoint_age_seconds{instance="idle"}', values: 9x60}
      - {series: 'onceward_lag_seconds{instance="idle"}', values: 0x60}
      - {series: 'onceward_gaps_total{instance="idle"}', values: 0x60}
      - {series: 'up{job="onceward", instance="down"}', values: 0x60}
      - {series: 'onceward_store_up{instance="outage"}', values: 0x60}
      - {series: 'onceward_store_outage_seconds{instance="outage"}', values: 0+60x60}
      - {series: 'onceward_checkpoint_age_seconds{instance="outage"}', values: 0+60x60}
      - {series: 'onceward_lag_seconds{instance="outage"}', values: 0+60x60}
      - {series: 'onceward_store_retries_total{instance="outage"}', values: 0+20x60}
      - {series: 'onceward_store_up{instance="stuck"}', values: 1x60}
      - {series: 'onceward_checkpoint_age_seconds{instance="stuck"}', values: 0+60x60}
      # A sink meets most gaps as it starts, before its first scrape.
      - {series: 'onceward_gaps_total{instance="gap"}', values: _x30 1x30}
      - {series: 'onceward_store_up{instance="lag"}', values: 1x60}
      - {series: 'onceward_lag_seconds{instance="lag"}', values: 0+30x60}
      - {series: 'onceward_unreadable_files{instance="unreadable"}', values: 1x60}
      - {series: 'onceward_store_up{instance="retries"}', values: 1x60}
      - {series: 'onceward_store_retries_total{instance="retries"}', values: 0+20x60}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="OncewardDown", instance="down"}', value: 1}
          - {labels: '{alertname="OncewardStoreDown", instance="outage"}', value: 1}
          - {labels: '{alertname="OncewardStuck", instance="stuck"}', value: 1}
          - {labels: '{alertname="OncewardGap", instance="gap"}', value: 1}
          - {labels: '{alertname="OncewardLag", instance="lag"}', value: 1}
          - {labels: '{alertname="OncewardUnreadable", instance="unreadable"}', value: 1}
          - {labels: '{alertname="OncewardRetries", instance="retries"}', value: 1}
