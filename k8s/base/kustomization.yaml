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
