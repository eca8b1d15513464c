# Prometheus alert rules for Rollcall. They take one scrape job for each cluster.
# docs/monitoring.md describes them.
groups:
  - name: rollcall-cluster
    rules:
      - alert: RollcallNodeDown
        # A target that does not answer is known as a node by what it answered before.
        expr: (up == 0 and on (job, instance) last_over_time(rollcall_ready[1d])) or rollcall_ready == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is down or not ready. Read its log."
      - alert: RollcallNodeUnmonitored
        # A deleted pod is no target at all, so it has no up.
        expr: count by (job) (rollcall_ready) < max by (job) (rollcall_cluster_members)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Only {{ $value }} of the nodes of {{ $labels.job }} are scraped. The others are gone, or are not among the targets."
      - alert: RollcallAbsent
        expr: >-
          (group by (job) (last_over_time(rollcall_ready[1d])) unless on (job) rollcall_ready)
          or absent_over_time(rollcall_ready[1d])
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No node of {{ or $labels.job `Rollcall` }} is scraped. The cluster is down, or the scrape job or its login is wrong."
      - alert: RollcallNoLeader
        expr: rollcall_cluster_has_leader == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} knows no leader, so its durable writes fail. Run `rollcall cluster status`."
      - alert: RollcallPeerUnreachable
        expr: rollcall_cluster_members_reachable < rollcall_cluster_members
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot reach another node. Run `rollcall cluster status`."
      - alert: RollcallElectionsRepeat
        expr: changes(rollcall_raft_term[15m]) > 5
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps seeing elections. Look for a slow disk, a bad link or a lack of CPU."
      - alert: RollcallNodeLags
        expr: rollcall_raft_lag_entries > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is {{ $value }} log entries behind, and does not catch up."
      - alert: RollcallDurableDataDiffers
        expr: max by (job) (rollcall_cluster_durable_data_differs) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The nodes of {{ $labels.job }} hold different durable data. Back up each, and start the odd one empty."
      - alert: RollcallInstancesDiffer
        expr: max by (job) (rollcall_cluster_instances_differ) == 1
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "The nodes of {{ $labels.job }} list different instances. Run `rollcall cluster status`."
      - alert: RollcallClockSkew
        expr: max by (job) (rollcall_cluster_clock_skew_seconds) > 2
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The clocks of {{ $labels.job }} are {{ $value }} s apart. Check NTP."
      - alert: RollcallNodePaused
        expr: increase(rollcall_node_paused_seconds_total[10m]) > 5
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} did not run for a while: frozen, swapping or starved of CPU."

  - name: rollcall-clients
    rules:
      - alert: RollcallManyInstancesHeld
        expr: sum by (job) (rollcall_guard_common_held_instances) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} instances were lost at once and are held for 15 minutes at most. Run `rollcall eviction status`."
      - alert: RollcallEvictionFrozen
        expr: max by (job) (rollcall_guard_frozen) == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Eviction in {{ $labels.job }} has been frozen for an hour, so dead instances stay listed."
      - alert: RollcallSubscribersLag
        expr: rollcall_naming_slow_subscriptions > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Subscribers of {{ $labels.instance }} are behind. `rollcall service show` names them."
      - alert: RollcallLimitReached
        expr: increase(rollcall_limit_refusals_total[5m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refuses clients at the limit {{ $labels.limit }}."

  - name: rollcall-upkeep
    rules:
      - alert: RollcallDiskFailing
        expr: rollcall_store_refusing_writes == 1 or rollcall_timeline_unsaved == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The disk of {{ $labels.instance }} is full or failing."
      - alert: RollcallDataDamaged
        expr: rollcall_store_damaged == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The files of {{ $labels.instance }} are damaged and not repaired. Its log says what it needs."
      - alert: RollcallDamageFound
        expr: rollcall_store_last_damage_timestamp_seconds > 0 and time() - rollcall_store_last_damage_timestamp_seconds < 3600
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has found damage in its files. Its disk may be failing."
      - alert: RollcallGlassBroken
        expr: max by (job) (rollcall_glass_last_broken_timestamp_seconds > 0) > time() - 3600
        labels: { severity: warning }
        annotations:
          summary: "Someone bypassed, weakened or lifted a namespace's protection in {{ $labels.job }}. See `rollcall timeline --kind glass-broken`."
      - alert: RollcallDiskLow
        # Writes are refused below 64 MiB.
        expr: rollcall_store_free_bytes < ignoring (file) 0.25 * rollcall_store_file_bytes{file="state.db"} + 128 * 1024 * 1024
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has only {{ $value | humanize1024 }}B of disk left."
      - alert: RollcallBackupTooOld
        expr: time() - rollcall_backup_newest_timestamp_seconds > 2 * rollcall_backup_interval_seconds
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has missed a scheduled backup. Its log says why."
      - alert: RollcallNoBackups
        # A restart forgets the downloads, hence the look back.
        expr: >-
          time() - max by (job) (max_over_time(rollcall_backup_last_download_timestamp_seconds[2d])) > 2 * 86400
          unless on (job) rollcall_backup_interval_seconds
        for: 1d
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} has no --backup-dir, and nobody has run `rollcall backup` for days."
      - alert: RollcallQuotaNearlyFull
        expr: max without (instance, pod) (rollcall_quota_used_ratio) >= 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A namespace of {{ $labels.job }} is near its quota of {{ $labels.resource }}: see `rollcall quota list`."
      - alert: RollcallCertificateExpires
        expr: rollcall_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The certificate of {{ $labels.instance }} has less than a week left."
      - alert: RollcallWebhookFails
        expr: increase(rollcall_timeline_webhook_failures_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot post its timeline to the webhook."
      - alert: RollcallAuditNotWritten
        expr: rollcall_audit_active == 0 or min_over_time(rollcall_audit_waiting[15m]) > 1000
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not write the audit log. `rollcall audit status` says more."
      - alert: RollcallAuditFull
        expr: max by (job, stream) (rollcall_audit_fill_ratio) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The audit log's stream {{ $labels.stream }} is about to drop records before their time. Raise --audit-size."
