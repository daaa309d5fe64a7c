# By port alone. Match your provider's ports, and add its addresses as `to: [{ipBlock: ...}]`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-kafka
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: hubbub}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 9092, endPort: 9098}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-redis
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [aggregator, api, publisher]}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 6379, endPort: 6380}, {port: 26379}]
