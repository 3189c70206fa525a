# For `promtool test rules`: each shipped rule fires when it should, and not before.
rule_files:
  - ../../tools/prometheus/commtrace.rules.yml
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'commtrace_alarm{event="hang",kind="missing",rank="3"}', values: '_ 1 stale'}
      - {series: 'commtrace_alarm{event="finding",kind="straggler",rank="2",cause="file_io"}', values: '1x5'}
      - {series: 'commtrace_alarm{event="finding",kind="imbalance"}', values: '1x5'}
      - {series: 'commtrace_median_step_seconds', values: '1x90 1.5x30'}
      - {series: 'commtrace_port_errors{host="n1",device="eth0"}', values: '0 4x5'}
      - {series: 'commtrace_look_timestamp_seconds', values: '0 60x9'}
    alert_rule_test:
      - {eval_time: 0m, alertname: CommtraceJobHung}
      - eval_time: 1m
        alertname: CommtraceJobHung
        exp_alerts:
          - exp_labels: {severity: critical, event: hang, kind: missing, rank: '3'}
            exp_annotations: {summary: The job hangs (missing) because of rank 3.}
      - {eval_time: 2m, alertname: CommtraceJobHung}
      - {eval_time: 1m, alertname: CommtraceJobDead}
      - eval_time: 1m
        alertname: CommtraceJobSlow
        exp_alerts:
          - exp_labels: {severity: warning, event: finding, kind: straggler, rank: '2', cause: file_io}
            exp_annotations: {summary: 'The job is slow: straggler, rank 2, cause file_io.'}
      - eval_time: 1m
        alertname: CommtraceFinding
        exp_alerts:
          - exp_labels: {severity: info, event: finding, kind: imbalance}
            exp_annotations: {summary: 'The job has a finding: imbalance.'}
      - {eval_time: 90m, alertname: CommtraceStepsCreep}
      - eval_time: 115m
        alertname: CommtraceStepsCreep
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Steps take a fifth longer than an hour ago.}
      - {eval_time: 2m, alertname: CommtracePortErrors}
      - eval_time: 4m
        alertname: CommtracePortErrors
        exp_alerts:
          - exp_labels: {severity: warning, host: n1, device: eth0}
            exp_annotations: {summary: Port eth0 of n1 keeps reporting errors.}
      - {eval_time: 2m, alertname: CommtraceWatchStuck}
      - eval_time: 4m
        alertname: CommtraceWatchStuck
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The watch has not finished a look for two minutes. Its file system may be blocked.}
