# Load this with rule_files. The scrape jobs' names must start with "lifeboat".
groups:
  - name: lifeboat
    rules:
      - alert: LifeboatRPOPastTarget
        expr: lifeboat_rpo_seconds > lifeboat_rpo_target_seconds
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.standby }} is {{ $value | humanizeDuration }} behind PROD, past its target"
          runbook: docs/monitoring.md#in-an-incident

      - alert: LifeboatSourceDown
        expr: lifeboat_hop_up{hop=~"source|kafka_prod"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} stands still at {{ $labels.hop }}"
          runbook: docs/runbooks/source-down.md

      - alert: LifeboatMirrorDown
        expr: lifeboat_hop_up{hop="mirror"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} does not reach Kafka DR"
          runbook: docs/runbooks/mirror-down.md

      - alert: LifeboatSinkDown
        expr: lifeboat_hop_up{hop="sink"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.standby }} does not apply {{ $labels.stream }}"
          runbook: docs/runbooks/sink-down.md

      - alert: LifeboatReplayRunningOut
        expr: lifeboat_replay_seconds_left < 4 * 3600
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "What the {{ $labels.hop }} needs of {{ $labels.stream }} is dropped in {{ $value | humanizeDuration }}"
          runbook: docs/monitoring.md#countdowns

      - alert: LifeboatDiverged
        expr: max by (stream, standby) (lifeboat_verification_differences > 0 or lifeboat_stream_state{state="diverged"})
        labels: {severity: critical}
        annotations:
          summary: "A verification found that {{ $labels.standby }} differs from PROD"
          runbook: docs/runbooks/dr-differs.md

      - alert: LifeboatProcessDown
        expr: up{job=~"lifeboat.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          runbook: docs/monitoring.md#without-the-api

      - alert: LifeboatBlind
        expr: absent(lifeboat_healthy)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No API reports on a standby, so no other alert can fire
          runbook: docs/monitoring.md#without-the-api

      - alert: LifeboatNotProtected
        expr: max by (stream, standby) (lifeboat_stream_state{state=~"starting|copying|repairing|torn|quarantined|unverified"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.standby }} has not been a whole copy of PROD for 30 minutes"
          runbook: docs/monitoring.md#states

      - alert: LifeboatOplogWindowShort
        expr: min by (stream) (lifeboat_oplog_window_seconds) < 24 * 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The oplog behind {{ $labels.stream }} holds only {{ $value | humanizeDuration }}"
          runbook: docs/planning.md#the-oplog

      - alert: LifeboatReplicaLag
        expr: max by (stream) (lifeboat_replica_lag_seconds) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A majority of PROD is {{ $value | humanizeDuration }} behind its primary, which holds up {{ $labels.stream }}"
          runbook: docs/runbooks/source-down.md

      - alert: LifeboatWritesFailing
        expr: rate(lifeboat_sink_failed_transactions_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Transactions of {{ $labels.stream }} keep failing on DR"
          runbook: docs/runbooks/sink-down.md

      - alert: LifeboatNotVerified
        expr: time() - lifeboat_verification_timestamp_seconds > 8 * 86400
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.standby }} has not been verified for more than a week"
          runbook: docs/monitoring.md#in-an-incident

      - alert: LifeboatClockSkew
        expr: abs(lifeboat_clock_skew_seconds) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The clocks of the two sites of {{ $labels.stream }} differ by {{ $value | humanizeDuration }}"
          runbook: docs/monitoring.md#clock-skew
