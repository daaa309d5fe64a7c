# Adds its share of Kafka's partitions into Redis.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: aggregator
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: aggregator}
  template:
    metadata:
      labels: {app.kubernetes.io/component: aggregator}
    spec:
      containers:
        - name: hubbub
          args: [serve, /etc/hubbub/metrics.yaml, --role, aggregator]
          env:
            - name: HUBBUB_REDIS
              valueFrom:
                secretKeyRef: {name: credentials, key: redis-url}
          resources:
            requests: {cpu: 1, memory: 1Gi}
            limits: {memory: 2Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: aggregator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: aggregator}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: aggregator
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: aggregator}
  minReplicas: 2
  maxReplicas: 12 # the report partitions; more would have none to read
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
    # Needs the rule in k8s/prometheus-adapter.yaml.
    - type: External
      external:
        metric: {name: hubbub_lag_seconds}
        target: {type: Value, value: "30"}
  # Each change moves partitions, and their new owners reload the open windows' upload IDs.
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 60
      policies:
        - {type: Percent, value: 100, periodSeconds: 120}
    scaleDown:
      stabilizationWindowSeconds: 900
      policies:
        - {type: Pods, value: 1, periodSeconds: 300}
