# What the namespace's pod security asks of the pods that this overlay adds.
- {op: add, path: /spec/template/spec/automountServiceAccountToken, value: false}
# Kafka's image would take KAFKA_PORT for a setting.
- {op: add, path: /spec/template/spec/enableServiceLinks, value: false}
- {op: add, path: /spec/template/spec/securityContext/runAsNonRoot, value: true}
- {op: add, path: /spec/template/spec/securityContext/seccompProfile, value: {type: RuntimeDefault}}
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
