# Values for the prometheus-adapter Helm chart, which hands the aggregators' autoscaler its lag.
rules:
  external:
    - seriesQuery: hubbub_lag_seconds
      resources: {namespaced: false}
      # The autoscaler would add the partitions up.
      metricsQuery: max(<<.Series>>)
