# promtool test rules dashboards/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: A restart is quiet, and a process that stays down or unready is not
    interval: 1m
    input_series:
      - {series: 'up{job="hubbub", instance="a"}', values: 1 0 0 1 0x20}
      - {series: 'up{job="another", instance="b"}', values: 0x24}
      - {series: 'hubbub_ready{instance="c"}', values: 1 0 0 1 0x20}
    alert_rule_test:
      - {eval_time: 7m, alertname: HubbubDown}
      - {eval_time: 7m, alertname: HubbubNotReady}
      - eval_time: 10m
        alertname: HubbubDown
        exp_alerts:
          - exp_labels: {severity: warning, job: hubbub, instance: a}
            exp_annotations: {summary: a cannot be scraped.}
      - eval_time: 10m
        alertname: HubbubNotReady
        exp_alerts:
          - exp_labels: {severity: critical, instance: c}
            exp_annotations: {summary: c cannot do its work. Its /readyz says why.}

  - name: A standby is quiet, and so is a takeover
    interval: 1m
    input_series:
      - {series: 'hubbub_publisher_leading{instance="a"}', values: 1x9 stale}
      - {series: 'hubbub_publisher_leading{instance="b"}', values: 0x10 1x9 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: HubbubNoPublisher}
      - {eval_time: 18m, alertname: HubbubNoPublisher}
      - eval_time: 30m
        alertname: HubbubNoPublisher
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No publisher leads, so estimates, lag figures and rounds have stopped.

  - name: A burst is quiet, and one partition that stays behind is not
    interval: 1m
    input_series:
      - {series: 'hubbub_lag_seconds{partition="0"}', values: 1x40}
      - {series: 'hubbub_lag_seconds{partition="1"}', values: 500x5 100x9 180x20}
      - {series: 'hubbub_partition_stalled{partition="0"}', values: 0x40}
      - {series: 'hubbub_partition_stalled{partition="1"}', values: 1x5 0x9 1x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: HubbubLagging}
      - {eval_time: 5m, alertname: HubbubPartitionStalled}
      - eval_time: 30m
        alertname: HubbubLagging
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Answers are 3m 0s behind the log.}
      - eval_time: 30m
        alertname: HubbubPartitionStalled
        exp_alerts:
          - exp_labels: {severity: critical, partition: "1"}
            exp_annotations: {summary: Partition 1 holds a record from a newer release.}

  - name: A few refusals are quiet
    interval: 1m
    input_series:
      - {series: 'hubbub_uploads_total{outcome="accepted"}', values: 0+955x60}
      - {series: 'hubbub_uploads_total{outcome="unavailable"}', values: 0+5x60}
      - {series: 'hubbub_uploads_total{outcome="malformed"}', values: 0+40x60}
      - {series: 'hubbub_entries_refused_total{reason="late"}', values: 0+40x60}
    alert_rule_test:
      - {eval_time: 60m, alertname: HubbubUploadsFailing}
      - {eval_time: 60m, alertname: HubbubUploadsInvalid}
      - {eval_time: 60m, alertname: HubbubEntriesRefused}

  - name: Many refusals fire, over all gateways together
    interval: 1m
    input_series:
      - {series: 'hubbub_uploads_total{instance="a", outcome="accepted"}', values: 0+500x60}
      - {series: 'hubbub_uploads_total{instance="b", outcome="accepted"}', values: 0+380x60}
      - {series: 'hubbub_uploads_total{instance="b", outcome="unavailable"}', values: 0+20x60}
      - {series: 'hubbub_uploads_total{instance="b", outcome="malformed"}', values: 0+100x60}
      - {series: 'hubbub_entries_refused_total{instance="a", reason="late"}', values: 0+250x60}
    alert_rule_test:
      - eval_time: 60m
        alertname: HubbubUploadsFailing
        exp_alerts:
          - exp_labels: {severity: critical, outcome: unavailable}
            exp_annotations: {summary: 2% of uploads are turned away as unavailable.}
      - eval_time: 60m
        alertname: HubbubUploadsInvalid
        exp_alerts:
          - exp_labels: {severity: warning, outcome: malformed}
            exp_annotations: {summary: 10% of uploads are malformed.}
      - eval_time: 60m
        alertname: HubbubEntriesRefused
        exp_alerts:
          - exp_labels: {severity: warning, reason: late}
            exp_annotations: {summary: 0.25 entries an upload are refused as late.}

  - name: Garbage fires for an hour, and lost reports while an answer lacks them
    interval: 1m
    input_series:
      - {series: hubbub_garbage_total, values: 0x9 1x90}
      - {series: 'hubbub_incomplete{metric="whole"}', values: 0x90}
      - {series: 'hubbub_incomplete{metric="cut"}', values: 1x30 0x60}
    alert_rule_test:
      - eval_time: 20m
        alertname: HubbubGarbageInLog
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Records that could not be read were set aside in the last hour.
      - eval_time: 20m
        alertname: HubbubReportsLost
        exp_alerts:
          - exp_labels: {severity: critical, metric: cut}
            exp_annotations: {summary: Answers about cut lack reports that were acknowledged.}
      - {eval_time: 80m, alertname: HubbubGarbageInLog}
      - {eval_time: 80m, alertname: HubbubReportsLost}

  - name: A share fires when it moves far and beyond noise, whichever publisher exports it
    interval: 5m
    input_series:
      - {series: 'hubbub_share{metric="m", value="rose", instance="a"}', values: 0.1x99 stale}
      - {series: 'hubbub_share_low{metric="m", value="rose", instance="a"}', values: 0.09x99 stale}
      - {series: 'hubbub_share_high{metric="m", value="rose", instance="a"}', values: 0.11x99 stale}
      - {series: 'hubbub_share{metric="m", value="rose", instance="b"}', values: _x100 0.1x199 0.2x20}
      - {series: 'hubbub_share_low{metric="m", value="rose", instance="b"}', values: _x100 0.09x199 0.19x20}
      - {series: 'hubbub_share_high{metric="m", value="rose", instance="b"}', values: _x100 0.11x199 0.21x20}
      - {series: 'hubbub_share{metric="m", value="fell"}', values: 0.5x299 0.25x20}
      - {series: 'hubbub_share_low{metric="m", value="fell"}', values: 0.49x299 0.24x20}
      - {series: 'hubbub_share_high{metric="m", value="fell"}', values: 0.51x299 0.26x20}
      # Its intervals part, but only just.
      - {series: 'hubbub_share{metric="m", value="noisy"}', values: 0.1x299 0.13x20}
      - {series: 'hubbub_share_low{metric="m", value="noisy"}', values: 0.09x299 0.12x20}
      - {series: 'hubbub_share_high{metric="m", value="noisy"}', values: 0.11x299 0.14x20}
      # Certain, and small.
      - {series: 'hubbub_share{metric="m", value="drifted"}', values: 0.5x299 0.52x20}
      - {series: 'hubbub_share_low{metric="m", value="drifted"}', values: 0.499x299 0.519x20}
      - {series: 'hubbub_share_high{metric="m", value="drifted"}', values: 0.501x299 0.521x20}
    alert_rule_test:
      - {eval_time: 24h50m, alertname: HubbubShareJumped}
      - eval_time: 25h30m
        alertname: HubbubShareJumped
        exp_alerts:
          - exp_labels: {severity: info, metric: m, value: rose}
            exp_annotations: {summary: A share of m has moved by 10% of devices since yesterday.}
          - exp_labels: {severity: info, metric: m, value: fell}
            exp_annotations: {summary: A share of m has moved by 25% of devices since yesterday.}
