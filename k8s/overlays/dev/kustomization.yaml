# The whole stack and the demo crowd, for a cluster on your own machine. Its tokens are public,
# so it has no Ingress: use `kubectl port-forward`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hubbub
resources:
  - ../../base
  - ../../../dashboards
  - backends.yaml
  - monitoring.yaml
  - crowd.yaml
  - network-policy.yaml
images:
  - {name: hubbub, newTag: dev}
configMapGenerator:
  - name: backends
    literals: [HUBBUB_KAFKA=kafka:9092]
  - name: metrics
    files: [metrics.yaml]
  - name: kafka
    envs: [kafka.env]
  - name: grafana
    envs: [grafana.env]
secretGenerator:
  - name: credentials
    literals:
      - redis-url=redis://redis:6379/0
      - query-tokens=development-query-token
      - scrape-token=development-scrape-token
      - producer-tokens=development-producer-token
replicas:
  - {name: api, count: 1}
  - {name: publisher, count: 1}
patches:
  - target: {kind: Deployment, name: gateway|aggregator|api|publisher}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests, value: {cpu: 100m, memory: 256Mi}}
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - {op: replace, path: /spec/minReplicas, value: 1}
      - {op: replace, path: /spec/maxReplicas, value: 2}
  - target: {kind: HorizontalPodAutoscaler, name: aggregator}
    patch: |
      - {op: remove, path: /spec/metrics/1} # the lag, for which there is no adapter here
  - patch: |
      {$patch: delete, apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: devices}}
  - path: restricted.yaml
    target: {name: kafka|redis|prometheus|grafana|crowd, kind: Deployment|StatefulSet|Job}
