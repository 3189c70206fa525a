# Alert rules for the metrics of `commtrace watch --prometheus`. The watch has confirmed each alarm, so they fire at once.
groups:
  - name: commtrace
    rules:
      - alert: CommtraceJobHung
        expr: commtrace_alarm{event="hang", kind!="dead"}
        labels:
          severity: critical
        annotations:
          summary: 'The job hangs ({{ $labels.kind }}){{ if $labels.rank }} because of rank {{ $labels.rank }}{{ end }}.'

      - alert: CommtraceJobDead
        expr: commtrace_alarm{event="hang", kind="dead"}
        labels:
          severity: critical
        annotations:
          summary: 'The job has died{{ if $labels.rank }}, beginning with rank {{ $labels.rank }}{{ end }}.'

      - alert: CommtraceJobSlow
        expr: commtrace_alarm{event="finding", kind=~"straggler|slowdown|stall|slow_link|sick_gpu"}
        labels:
          severity: warning
        annotations:
          summary: 'The job is slow: {{ $labels.kind }}{{ if $labels.rank }}, rank {{ $labels.rank }}{{ end }}, cause {{ $labels.cause }}.'

      # These lie in the program, and will not pass by themselves.
      - alert: CommtraceFinding
        expr: commtrace_alarm{event="finding", kind!~"straggler|slowdown|stall|slow_link|sick_gpu"}
        labels:
          severity: info
        annotations:
          summary: 'The job has a finding: {{ $labels.kind }}.'

      # The watch compares steps within its stretch, and so misses a creep over hours.
      - alert: CommtraceStepsCreep
        expr: >
          avg_over_time(commtrace_median_step_seconds[10m])
            > 1.2 * avg_over_time(commtrace_median_step_seconds[10m] offset 1h)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'Steps take a fifth longer than an hour ago.'

      - alert: CommtracePortErrors
        expr: commtrace_port_errors > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'Port {{ $labels.device }} of {{ $labels.host }} keeps reporting errors.'

      - alert: CommtraceWatchStuck
        expr: time() - commtrace_look_timestamp_seconds > 120
        labels:
          severity: warning
        annotations:
          summary: 'The watch has not finished a look for two minutes. Its file system may be blocked.'
