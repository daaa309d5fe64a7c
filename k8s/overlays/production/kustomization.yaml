# For managed Kafka and Redis. Set the image, the brokers and the host below, edit metrics.yaml,
# and fill in copies of the two .example files. docs/operations.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hubbub
resources:
  - ../../base
  - egress.yaml
images:
  - {name: hubbub, newName: registry.example.com/hubbub, newTag: 0.1.0}
configMapGenerator:
  - name: backends
    literals:
      - HUBBUB_KAFKA=kafka-1.example.com:9093,kafka-2.example.com:9093,kafka-3.example.com:9093
      - HUBBUB_PARTITIONS=12
  # Its name carries a hash of the files, so an edit rolls the pods. List any values_file too.
  - name: metrics
    files: [metrics.yaml]
secretGenerator:
  - name: credentials
    envs: [credentials.env]
  - name: kafka
    files: [kafka.yaml]
patches:
  - path: kafka-config.yaml
    target: {kind: Deployment}
  - target: {kind: Ingress}
    patch: |
      - {op: replace, path: /spec/rules/0/host, value: stats.example.com}
      - {op: replace, path: /spec/tls/0/hosts/0, value: stats.example.com}
