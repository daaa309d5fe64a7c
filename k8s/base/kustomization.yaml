# An overlay adds the ConfigMaps `metrics` and `backends`, and the Secret `credentials`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hubbub
resources:
  - namespace.yaml
  - gateway.yaml
  - aggregator.yaml
  - api.yaml
  - publisher.yaml
  - discovery.yaml
  - ingress.yaml
  - network-policies.yaml
patches:
  - path: every-role.yaml
    target: {kind: Deployment}
  # /readyz fails while Kafka is down, but queries can still be answered from Redis.
  - target: {kind: Deployment, name: api}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/readinessProbe/httpGet/path, value: /healthz}
