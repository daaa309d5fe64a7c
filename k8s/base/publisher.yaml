# Exports the estimates and runs TrieHH's rounds. One holds the lease; the other stands by.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: publisher
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: publisher}
  template:
    metadata:
      labels: {app.kubernetes.io/component: publisher}
    spec:
      containers:
        - name: hubbub
          args: [serve, /etc/hubbub/metrics.yaml, --role, publisher]
          env:
            - name: HUBBUB_REDIS
              valueFrom:
                secretKeyRef: {name: credentials, key: redis-url}
            - name: HUBBUB_QUERY_TOKEN
              valueFrom:
                secretKeyRef: {name: credentials, key: scrape-token}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: publisher
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: publisher}
