apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-role
spec:
  template:
    spec:
      containers:
        - name: hubbub
          env:
            - {name: HUBBUB_KAFKA_CONFIG, value: /etc/hubbub-kafka/kafka.yaml}
          volumeMounts:
            - {name: kafka, mountPath: /etc/hubbub-kafka, readOnly: true}
      volumes:
        - name: kafka
          secret: {secretName: kafka, defaultMode: 0440}
