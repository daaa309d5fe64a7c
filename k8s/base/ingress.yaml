# Devices need these two paths and no other. Turn off the controller's access log for this
# host: it would record the addresses that Hubbub does not.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: devices
spec:
  tls:
    - hosts: [stats.example.com]
      secretName: devices-tls
  rules:
    - host: stats.example.com
      http:
        paths:
          - path: /v1/reports
            pathType: Exact
            backend:
              service: {name: gateway, port: {name: http}}
          - path: /v1/manifest
            pathType: Exact
            backend:
              service: {name: gateway, port: {name: http}}
