# It stops after an hour, or it would fill Kafka's disk. Apply the overlay again for another.
apiVersion: batch/v1
kind: Job
metadata:
  name: crowd
spec:
  backoffLimit: 20 # until the gateway is up
  ttlSecondsAfterFinished: 0
  template:
    metadata:
      labels: {app.kubernetes.io/name: crowd}
    spec:
      restartPolicy: OnFailure
      securityContext: {runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: crowd
          image: hubbub
          args: [demo, --url, "http://gateway:8000", --seconds, "3600"]
          env:
            - name: HUBBUB_TOKEN
              valueFrom:
                secretKeyRef: {name: credentials, key: producer-tokens}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
