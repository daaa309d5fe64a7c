apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: within-the-namespace
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {}}]
  egress:
    - to: [{podSelector: {}}]
