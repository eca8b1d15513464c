# promtool test rules alerts_test.yaml
# Each case gives a time at which its alert must be quiet, and one at which it must fire.
rule_files: [alerts.yaml]
tests:
  # The job also has a target that is no node.
  - interval: 1m
    input_series:
      - { series: 'up{job="kubernetes-pods",instance="a"}', values: 1x9 0x20 }
      - { series: 'rollcall_ready{job="kubernetes-pods",instance="a"}', values: 1x9 stale }
      - { series: 'up{job="kubernetes-pods",instance="shop"}', values: 0x30 }
    promql_expr_test:
      - { eval_time: 11m, expr: 'count(ALERTS{alertname="RollcallNodeDown",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 13m, expr: 'count(ALERTS{alertname="RollcallNodeDown",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_ready{job="registry",instance="a"}', values: 1x30 }
      - { series: 'rollcall_ready{job="registry",instance="b"}', values: 1x9 stale }
      - { series: 'rollcall_cluster_members{job="registry",instance="a"}', values: 2x30 }
    promql_expr_test:
      - { eval_time: 14m, expr: 'count(ALERTS{alertname="RollcallNodeUnmonitored",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 16m, expr: 'count(ALERTS{alertname="RollcallNodeUnmonitored",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  # One cluster of two vanishes; none was ever scraped.
  - interval: 1m
    input_series:
      - { series: 'rollcall_ready{job="registry",instance="a"}', values: 1x9 stale }
      - { series: 'rollcall_ready{job="staging",instance="b"}', values: 1x30 }
    promql_expr_test:
      - { eval_time: 11m, expr: 'count(ALERTS{alertname="RollcallAbsent",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 13m, expr: 'count(ALERTS{alertname="RollcallAbsent",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'up{job="registry",instance="a"}', values: 0x30 }
    promql_expr_test:
      - { eval_time: 1m, expr: 'count(ALERTS{alertname="RollcallAbsent",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 3m, expr: 'count(ALERTS{alertname="RollcallAbsent",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'up{job="rollcall",instance="a"}', values: 1x30 }
      - { series: 'rollcall_ready{job="rollcall",instance="a"}', values: 1x9 0x20 }
    promql_expr_test:
      - { eval_time: 11m, expr: 'count(ALERTS{alertname="RollcallNodeDown",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 13m, expr: 'count(ALERTS{alertname="RollcallNodeDown",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_cluster_has_leader{job="rollcall",instance="a"}', values: 1x4 0 1x3 0x20 }
    promql_expr_test:
      - { eval_time: 6m, expr: 'count(ALERTS{alertname="RollcallNoLeader",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 12m, expr: 'count(ALERTS{alertname="RollcallNoLeader",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_cluster_members{job="rollcall",instance="a"}', values: 3x30 }
      - { series: 'rollcall_cluster_members_reachable{job="rollcall",instance="a"}', values: 3x9 2x20 }
    promql_expr_test:
      - { eval_time: 14m, expr: 'count(ALERTS{alertname="RollcallPeerUnreachable",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 16m, expr: 'count(ALERTS{alertname="RollcallPeerUnreachable",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_raft_term{job="rollcall",instance="a"}', values: 2x4 3x4 4+1x20 }
    promql_expr_test:
      - { eval_time: 12m, expr: 'count(ALERTS{alertname="RollcallElectionsRepeat",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 16m, expr: 'count(ALERTS{alertname="RollcallElectionsRepeat",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_raft_lag_entries{job="rollcall",instance="a"}', values: 0 900 0x7 40x20 }
    promql_expr_test:
      - { eval_time: 14m, expr: 'count(ALERTS{alertname="RollcallNodeLags",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 16m, expr: 'count(ALERTS{alertname="RollcallNodeLags",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_cluster_durable_data_differs{job="rollcall",instance="a"}', values: 0x9 1x20 }
    promql_expr_test:
      - { eval_time: 9m, expr: 'count(ALERTS{alertname="RollcallDurableDataDiffers",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 12m, expr: 'count(ALERTS{alertname="RollcallDurableDataDiffers",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_cluster_instances_differ{job="rollcall",instance="a"}', values: 0 1 0x7 1x20 }
    promql_expr_test:
      - { eval_time: 12m, expr: 'count(ALERTS{alertname="RollcallInstancesDiffer",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 14m, expr: 'count(ALERTS{alertname="RollcallInstancesDiffer",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_cluster_clock_skew_seconds{job="rollcall",instance="a"}', values: 1x9 30x20 }
    promql_expr_test:
      - { eval_time: 14m, expr: 'count(ALERTS{alertname="RollcallClockSkew",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 16m, expr: 'count(ALERTS{alertname="RollcallClockSkew",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_node_paused_seconds_total{job="rollcall",instance="a"}', values: 0x4 1x9 30x20 }
    promql_expr_test:
      - { eval_time: 14m, expr: 'count(ALERTS{alertname="RollcallNodePaused",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 16m, expr: 'count(ALERTS{alertname="RollcallNodePaused",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_guard_common_held_instances{job="rollcall",instance="a"}', values: 0 5 0x7 12x20 }
    promql_expr_test:
      - { eval_time: 9m, expr: 'count(ALERTS{alertname="RollcallManyInstancesHeld",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 12m, expr: 'count(ALERTS{alertname="RollcallManyInstancesHeld",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_guard_frozen{job="rollcall",instance="a"}', values: 0x9 1x90 }
    promql_expr_test:
      - { eval_time: 60m, expr: 'count(ALERTS{alertname="RollcallEvictionFrozen",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 75m, expr: 'count(ALERTS{alertname="RollcallEvictionFrozen",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_naming_slow_subscriptions{job="rollcall",instance="a"}', values: 0 3 0x7 1x20 }
    promql_expr_test:
      - { eval_time: 14m, expr: 'count(ALERTS{alertname="RollcallSubscribersLag",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 16m, expr: 'count(ALERTS{alertname="RollcallSubscribersLag",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_limit_refusals_total{job="rollcall",instance="a",limit="rate"}', values: 0x9 10+10x20 }
    promql_expr_test:
      - { eval_time: 14m, expr: 'count(ALERTS{alertname="RollcallLimitReached",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 16m, expr: 'count(ALERTS{alertname="RollcallLimitReached",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_store_refusing_writes{job="rollcall",instance="a"}', values: 0x9 1x20 }
    promql_expr_test:
      - { eval_time: 9m, expr: 'count(ALERTS{alertname="RollcallDiskFailing",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 12m, expr: 'count(ALERTS{alertname="RollcallDiskFailing",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_store_refusing_writes{job="rollcall",instance="a"}', values: 0x30 }
      - { series: 'rollcall_timeline_unsaved{job="rollcall",instance="a"}', values: 0x9 1x20 }
    promql_expr_test:
      - { eval_time: 9m, expr: 'count(ALERTS{alertname="RollcallDiskFailing",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 12m, expr: 'count(ALERTS{alertname="RollcallDiskFailing",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_store_damaged{job="rollcall",instance="a"}', values: 0x9 1x5 0x70 }
      - { series: 'rollcall_store_last_damage_timestamp_seconds{job="rollcall",instance="a"}', values: 0x9 600x76 }
    promql_expr_test:
      - { eval_time: 11m, expr: 'count(ALERTS{alertname="RollcallDataDamaged",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 13m, expr: 'count(ALERTS{alertname="RollcallDataDamaged",alertstate="firing"})', exp_samples: [{ value: 1 }] }
      - { eval_time: 9m, expr: 'count(ALERTS{alertname="RollcallDamageFound",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 30m, expr: 'count(ALERTS{alertname="RollcallDamageFound",alertstate="firing"})', exp_samples: [{ value: 1 }] }
      - { eval_time: 75m, expr: 'count(ALERTS{alertname="RollcallDamageFound",alertstate="firing"})', exp_samples: [] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_glass_last_broken_timestamp_seconds{job="rollcall",instance="a"}', values: 0x9 600x76 }
    promql_expr_test:
      - { eval_time: 9m, expr: 'count(ALERTS{alertname="RollcallGlassBroken",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 30m, expr: 'count(ALERTS{alertname="RollcallGlassBroken",alertstate="firing"})', exp_samples: [{ value: 1 }] }
      - { eval_time: 75m, expr: 'count(ALERTS{alertname="RollcallGlassBroken",alertstate="firing"})', exp_samples: [] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_store_free_bytes{job="rollcall",instance="a"}', values: 9000000000x9 300000000x20 }
      - { series: 'rollcall_store_file_bytes{job="rollcall",instance="a",file="state.db"}', values: 1000000000x30 }
      - { series: 'rollcall_store_file_bytes{job="rollcall",instance="a",file="raft.db"}', values: 1000x30 }
    promql_expr_test:
      - { eval_time: 19m, expr: 'count(ALERTS{alertname="RollcallDiskLow",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 21m, expr: 'count(ALERTS{alertname="RollcallDiskLow",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_backup_interval_seconds{job="rollcall",instance="a"}', values: 3600x200 }
      - { series: 'rollcall_backup_newest_timestamp_seconds{job="rollcall",instance="a"}', values: 0x59 3600x140 }
    promql_expr_test:
      - { eval_time: 185m, expr: 'count(ALERTS{alertname="RollcallBackupTooOld",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 195m, expr: 'count(ALERTS{alertname="RollcallBackupTooOld",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_quota_used_ratio{job="rollcall",instance="a",resource="bytes"}', values: 0.5x9 0.95x20 }
      - { series: 'rollcall_quota_used_ratio{job="rollcall",instance="b",resource="bytes"}', values: 0.5x9 0.95x20 }
    promql_expr_test:
      - { eval_time: 19m, expr: 'count(ALERTS{alertname="RollcallQuotaNearlyFull",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 21m, expr: 'count(ALERTS{alertname="RollcallQuotaNearlyFull",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_tls_certificate_expiry_timestamp_seconds{job="rollcall",instance="a"}', values: 606000x60 }
    promql_expr_test:
      - { eval_time: 25m, expr: 'count(ALERTS{alertname="RollcallCertificateExpires",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 35m, expr: 'count(ALERTS{alertname="RollcallCertificateExpires",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_timeline_webhook_failures_total{job="rollcall",instance="a"}', values: 0x9 2+2x30 }
    promql_expr_test:
      - { eval_time: 19m, expr: 'count(ALERTS{alertname="RollcallWebhookFails",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 22m, expr: 'count(ALERTS{alertname="RollcallWebhookFails",alertstate="firing"})', exp_samples: [{ value: 1 }] }
  - interval: 1m
    input_series:
      - { series: 'rollcall_audit_active{job="rollcall",instance="a"}', values: 0x70 1x10 }
      - { series: 'rollcall_audit_fill_ratio{job="rollcall",instance="a",stream="reads"}', values: 0.5x9 0.95x30 }
    promql_expr_test:
      - { eval_time: 55m, expr: 'count(ALERTS{alertname="RollcallAuditNotWritten",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 65m, expr: 'count(ALERTS{alertname="RollcallAuditNotWritten",alertstate="firing"})', exp_samples: [{ value: 1 }] }
      - { eval_time: 15m, expr: 'count(ALERTS{alertname="RollcallAuditFull",alertstate="firing"})', exp_samples: [] }
      - { eval_time: 25m, expr: 'count(ALERTS{alertname="RollcallAuditFull",alertstate="firing"})', exp_samples: [{ value: 1 }] }
