# DNS names that list each role's pods, ready or not, for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: gateway-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: gateway}
  ports:
    - {name: http, port: 8000}
---
apiVersion: v1
kind: Service
metadata:
  name: aggregator-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: aggregator}
  ports:
    - {name: http, port: 8000}
---
apiVersion: v1
kind: Service
metadata:
  name: api-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: api}
  ports:
    - {name: http, port: 8000}
---
apiVersion: v1
kind: Service
metadata:
  name: publisher-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: publisher}
  ports:
    - {name: http, port: 8000}
