# Takes uploads and serves manifests. It faces the internet, so it is given no way to Redis.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/component: gateway}
    spec:
      containers:
        - name: hubbub
          args: [serve, /etc/hubbub/metrics.yaml, --role, gateway]
          env:
            - name: HUBBUB_PRODUCER_TOKEN
              valueFrom:
                secretKeyRef: {name: credentials, key: producer-tokens}
          resources:
            requests: {cpu: 1, memory: 256Mi}
            limits: {memory: 1Gi}
          lifecycle:
            preStop:
              sleep: {seconds: 5} # requests keep coming until the proxies learn of the stop
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app.kubernetes.io/component: gateway}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: gateway}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gateway
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gateway}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
