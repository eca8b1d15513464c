# The cases that span days, in longer steps than those of alerts_test.yaml.
rule_files: [alerts.yaml]
evaluation_interval: 1h
tests:
  # One download and then a restart; the same with a schedule.
  - interval: 5m
    input_series:
      - { series: 'rollcall_backup_last_download_timestamp_seconds{job="rollcall",instance="a"}', values: 3600x30 0x1000 }
    promql_expr_test:
      - { eval_time: 70h, expr: 'count(ALERTS{alertname="RollcallNoBackups",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 76h, expr: 'count(ALERTS{alertname="RollcallNoBackups",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 5m
    input_series:
      - { series: 'rollcall_backup_last_download_timestamp_seconds{job="rollcall",instance="a"}', values: 0x1000 }
      - { series: 'rollcall_backup_interval_seconds{job="rollcall",instance="a"}', values: 3600x1000 }
    promql_expr_test:
      - { eval_time: 76h, expr: 'count(ALERTS{alertname="RollcallNoBackups",alertstate="firing"})', exp_samples: [] }
