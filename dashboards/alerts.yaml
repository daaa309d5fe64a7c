# docs/operations.md says what to do on each.
groups:
  - name: hubbub-pipeline
    rules:
      - alert: HubbubDown
        expr: up{job=~"hubbub.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: HubbubNotReady
        expr: hubbub_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot do its work. Its /readyz says why."

      - alert: HubbubNoPublisher
        expr: absent(hubbub_publisher_leading == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No publisher leads, so estimates, lag figures and rounds have stopped.

      - alert: HubbubLagging
        expr: max(hubbub_lag_seconds) > 120
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Answers are {{ $value | humanizeDuration }} behind the log."

      - alert: HubbubPartitionStalled
        expr: max by (partition) (hubbub_partition_stalled) == 1
        for: 10m # a rolling upgrade clears it by itself
        labels: {severity: critical}
        annotations:
          summary: "Partition {{ $labels.partition }} holds a record from a newer release."

      - alert: HubbubUploadsFailing
        expr: |
          sum by (outcome) (rate(hubbub_uploads_total{outcome=~"unavailable|rate_limited"}[5m]))
            / scalar(sum(rate(hubbub_uploads_total[5m]))) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of uploads are turned away as {{ $labels.outcome }}."

      - alert: HubbubUploadsInvalid
        expr: |
          sum by (outcome) (rate(hubbub_uploads_total{outcome=~"malformed|unauthorized|too_large|too_slow"}[15m]))
            / scalar(sum(rate(hubbub_uploads_total[15m]))) > 0.05
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of uploads are {{ $labels.outcome }}."

      - alert: HubbubEntriesRefused
        expr: |
          sum by (reason) (rate(hubbub_entries_refused_total[15m]))
            / scalar(sum(rate(hubbub_uploads_total[15m]))) > 0.05
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | printf `%.2f` }} entries an upload are refused as {{ $labels.reason }}."

      - alert: HubbubGarbageInLog
        expr: sum(increase(hubbub_garbage_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Records that could not be read were set aside in the last hour.

  # These need the estimates, and so a scrape with a query token.
  - name: hubbub-answers
    rules:
      - alert: HubbubReportsLost
        expr: max by (metric) (hubbub_incomplete) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Answers about {{ $labels.metric }} lack reports that were acknowledged."

      # Among hundreds of values, some 95% intervals part by chance. So the change must be twice
      # the two half-widths together, which is over five standard errors. A large crowd makes
      # any drift that significant, so it must also be a fifth of the earlier share.
      # The summary leaves out the value, which a device may have chosen.
      - alert: HubbubShareJumped
        expr: |
          abs(max by (metric, value) (hubbub_share) - max by (metric, value) (hubbub_share offset 1d))
            > max by (metric, value) (hubbub_share_high - hubbub_share_low)
              + max by (metric, value) (hubbub_share_high offset 1d - hubbub_share_low offset 1d)
            > 0.2 * max by (metric, value) (hubbub_share offset 1d)
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "A share of {{ $labels.metric }} has moved by {{ $value | humanizePercentage }} of devices since yesterday."
