# The names list a role's pods, in Kubernetes and in Compose. From another namespace, add
# ".hubbub.svc" to each.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: hubbub
    dns_sd_configs:
      - {names: [gateway-pods, aggregator-pods, api-pods], type: A, port: 8000}
    relabel_configs: &role
      - {source_labels: [__meta_dns_name], regex: "([a-z]+)-pods.*", target_label: role}

  # The token unlocks the estimates, and goes to the publishers only.
  - job_name: hubbub-publisher
    authorization: {credentials_file: scrape-token}
    dns_sd_configs:
      - {names: [publisher-pods], type: A, port: 8000}
    relabel_configs: *role
