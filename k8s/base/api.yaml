# Answers queries and serves the live page. The Ingress does not lead here.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: api}
  template:
    metadata:
      labels: {app.kubernetes.io/component: api}
    spec:
      containers:
        - name: hubbub
          args: [serve, /etc/hubbub/metrics.yaml, --role, api]
          env:
            - name: HUBBUB_REDIS
              valueFrom:
                secretKeyRef: {name: credentials, key: redis-url}
            - name: HUBBUB_QUERY_TOKEN
              valueFrom:
                secretKeyRef: {name: credentials, key: query-tokens}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          lifecycle:
            preStop:
              sleep: {seconds: 5} # requests keep coming until the proxies learn of the stop
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector: {app.kubernetes.io/component: api}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: api
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: api}
