# promtool test rules alerts_test.yml. Each alert is quiet at the first time, and fires at the second.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'lifeboat_rpo_seconds{stream="s",standby="dr"}', values: 25x5 301x5}
      - {series: 'lifeboat_rpo_target_seconds{stream="s",standby="dr"}', values: 300x11}
    alert_rule_test:
      - {alertname: LifeboatRPOPastTarget, eval_time: 6m}
      - alertname: LifeboatRPOPastTarget
        eval_time: 7m
        exp_alerts:
          - exp_labels: {stream: s, standby: dr, severity: critical}
            exp_annotations: {summary: "dr is 5m 1s behind PROD, past its target", runbook: docs/monitoring.md#in-an-incident}

  - interval: 1m
    input_series:
      - {series: 'lifeboat_hop_up{stream="s",standby="dr",hop="kafka_prod"}', values: 1 0 1 0 0}
    alert_rule_test:
      - {alertname: LifeboatSourceDown, eval_time: 2m}
      - alertname: LifeboatSourceDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {stream: s, standby: dr, hop: kafka_prod, severity: critical}
            exp_annotations: {summary: "s stands still at kafka_prod", runbook: docs/runbooks/source-down.md}

  - interval: 1m
    input_series:
      - {series: 'lifeboat_hop_up{stream="s",standby="dr",hop="mirror"}', values: 1 0 1 0 0}
      - {series: 'lifeboat_hop_up{stream="s",standby="dr",hop="sink"}', values: 0x4}
    alert_rule_test:
      - {alertname: LifeboatMirrorDown, eval_time: 2m}
      - alertname: LifeboatMirrorDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {stream: s, standby: dr, hop: mirror, severity: critical}
            exp_annotations: {summary: "s does not reach Kafka DR", runbook: docs/runbooks/mirror-down.md}

  - interval: 1m
    input_series:
      - {series: 'lifeboat_hop_up{stream="s",standby="dr",hop="sink"}', values: 1 0 1 0 0}
    alert_rule_test:
      - {alertname: LifeboatSinkDown, eval_time: 2m}
      - alertname: LifeboatSinkDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {stream: s, standby: dr, hop: sink, severity: critical}
            exp_annotations: {summary: "dr does not apply s", runbook: docs/runbooks/sink-down.md}

  - interval: 1m
    input_series:
      - {series: 'lifeboat_replay_seconds_left{stream="s",standby="dr",hop="mirror"}', values: 14520-60x5}
    alert_rule_test:
      - {alertname: LifeboatReplayRunningOut, eval_time: 3m}
      - alertname: LifeboatReplayRunningOut
        eval_time: 4m
        exp_alerts:
          - exp_labels: {stream: s, standby: dr, hop: mirror, severity: critical}
            exp_annotations: {summary: "What the mirror needs of s is dropped in 3h 58m 0s", runbook: docs/monitoring.md#countdowns}

  - interval: 1m
    input_series:
      - {series: 'lifeboat_verification_differences{stream="s",standby="dr"}', values: 0 3 0}
      - {series: 'lifeboat_stream_state{stream="s",standby="dr",state="diverged"}', values: _ _ 1}
    alert_rule_test:
      - {alertname: LifeboatDiverged, eval_time: 0m}
      - alertname: LifeboatDiverged
        eval_time: 1m
        exp_alerts: &diverged
          - exp_labels: {stream: s, standby: dr, severity: critical}
            exp_annotations: {summary: "A verification found that dr differs from PROD", runbook: docs/runbooks/dr-differs.md}
      # A cheaper check that passes does not clear it.
      - {alertname: LifeboatDiverged, eval_time: 2m, exp_alerts: *diverged}

  - interval: 1m
    input_series:
      - {series: 'up{job="lifeboat-dr",instance="api:8083"}', values: 1 0 0}
      - {series: 'up{job="other",instance="x"}', values: 0 0 0}
    alert_rule_test:
      - {alertname: LifeboatProcessDown, eval_time: 1m}
      - alertname: LifeboatProcessDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: lifeboat-dr, instance: "api:8083", severity: critical}
            exp_annotations: {summary: "api:8083 does not answer", runbook: docs/monitoring.md#without-the-api}

  - interval: 1m
    input_series:
      - {series: 'lifeboat_healthy{stream="s",standby="dr"}', values: 1 0 stale}
    alert_rule_test:
      - {alertname: LifeboatBlind, eval_time: 6m}
      - alertname: LifeboatBlind
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No API reports on a standby, so no other alert can fire", runbook: docs/monitoring.md#without-the-api}

  - interval: 1m
    input_series:
      - {series: 'lifeboat_stream_state{stream="s",standby="dr",state="copying"}', values: 1x15 stale}
      - {series: 'lifeboat_stream_state{stream="s",standby="dr",state="quarantined"}', values: _x16 1x20}
    alert_rule_test:
      - {alertname: LifeboatNotProtected, eval_time: 29m}
      - alertname: LifeboatNotProtected
        eval_time: 30m
        exp_alerts:
          - exp_labels: {stream: s, standby: dr, severity: warning}
            exp_annotations: {summary: "dr has not been a whole copy of PROD for 30 minutes", runbook: docs/monitoring.md#states}

  - interval: 1m
    input_series:
      - {series: 'lifeboat_oplog_window_seconds{stream="s",standby="dr"}', values: 90000x9 72000x40}
    alert_rule_test:
      - {alertname: LifeboatOplogWindowShort, eval_time: 39m}
      - alertname: LifeboatOplogWindowShort
        eval_time: 40m
        exp_alerts:
          - exp_labels: {stream: s, severity: warning}
            exp_annotations: {summary: "The oplog behind s holds only 20h 0m 0s", runbook: docs/planning.md#the-oplog}

  - interval: 1m
    input_series:
      - {series: 'lifeboat_replica_lag_seconds{stream="s",standby="dr"}', values: 0 40x6}
    alert_rule_test:
      - {alertname: LifeboatReplicaLag, eval_time: 5m}
      - alertname: LifeboatReplicaLag
        eval_time: 6m
        exp_alerts:
          - exp_labels: {stream: s, severity: warning}
            exp_annotations: {summary: "A majority of PROD is 40s behind its primary, which holds up s", runbook: docs/runbooks/source-down.md}

  - interval: 1m
    input_series:
      - {series: 'lifeboat_sink_failed_transactions_total{stream="s"}', values: 0+1x19 20+60x20}
    alert_rule_test:
      - {alertname: LifeboatWritesFailing, eval_time: 20m}
      - alertname: LifeboatWritesFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {stream: s, severity: warning}
            exp_annotations: {summary: "Transactions of s keep failing on DR", runbook: docs/runbooks/sink-down.md}

  - interval: 1m
    input_series:
      - {series: 'lifeboat_verification_timestamp_seconds{stream="s",standby="dr"}', values: 0x14000}
    alert_rule_test:
      - {alertname: LifeboatNotVerified, eval_time: 8d12h}
      - alertname: LifeboatNotVerified
        eval_time: 9d1h
        exp_alerts:
          - exp_labels: {stream: s, standby: dr, severity: warning}
            exp_annotations: {summary: "dr has not been verified for more than a week", runbook: docs/monitoring.md#in-an-incident}

  - interval: 1m
    input_series:
      - {series: 'lifeboat_clock_skew_seconds{stream="s",standby="dr"}', values: 0 -20x16}
    alert_rule_test:
      - {alertname: LifeboatClockSkew, eval_time: 15m}
      - alertname: LifeboatClockSkew
        eval_time: 16m
        exp_alerts:
          - exp_labels: {stream: s, standby: dr, severity: warning}
            exp_annotations: {summary: "The clocks of the two sites of s differ by 20s", runbook: docs/monitoring.md#clock-skew}
