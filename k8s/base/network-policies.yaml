# An overlay opens the ways out to Kafka and Redis.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nothing-but-dns
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
---
# From anywhere: a cloud's load balancer is in no namespace.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: uploads
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: gateway}
  ingress:
    - ports: [{port: 8000}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: queries
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: api}
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {hubbub/queries: allowed}
      ports: [{port: 8000}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: scrapes
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: hubbub}
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {hubbub/scrapes: allowed}
      ports: [{port: 8000}]
