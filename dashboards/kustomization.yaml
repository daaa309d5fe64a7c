# These files as ConfigMaps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: prometheus
    files: [prometheus.yaml, alerts.yaml]
  - name: grafana-provider
    files: [provisioning/dashboards/hubbub.yaml]
  - name: grafana-datasource
    files: [provisioning/datasources/prometheus.yaml]
  - name: grafana-dashboards
    options:
      labels: {grafana_dashboard: "1"} # what the sidecar in Grafana's Helm chart looks for
    files:
      - json/distributions.json
      - json/heatmaps.json
      - json/heavy-hitters.json
      - json/histograms.json
      - json/key-values.json
      - json/pipeline.json
