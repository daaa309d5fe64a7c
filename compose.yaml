# The whole stack with the demo crowd: docker compose up --build
# Its tokens are public, so its ports are on this machine only.
name: hubbub

x-hubbub: &hubbub
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: on-failure

x-role: &role
  <<: *hubbub
  volumes: ["./k8s/overlays/dev/metrics.yaml:/etc/hubbub/metrics.yaml:ro"]
  stop_grace_period: 60s
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz')"]
    interval: 5s
    start_period: 60s

x-backends: &backends
  HUBBUB_KAFKA: kafka:9092
  HUBBUB_REDIS: redis://redis:6379/0

services:
  gateway:
    <<: *role
    environment:
      HUBBUB_ROLE: gateway
      HUBBUB_KAFKA: kafka:9092
      HUBBUB_PRODUCER_TOKEN: development-producer-token
    ports: ["127.0.0.1:8001:8000"]
    networks: {default: {aliases: [gateway-pods]}}

  aggregator:
    <<: *role
    environment:
      <<: *backends
      HUBBUB_ROLE: aggregator
    networks: {default: {aliases: [aggregator-pods]}}

  api:
    <<: *role
    environment:
      <<: *backends
      HUBBUB_ROLE: api
      HUBBUB_QUERY_TOKEN: development-query-token
    ports: ["127.0.0.1:8000:8000"]
    networks: {default: {aliases: [api-pods]}}

  publisher:
    <<: *role
    environment:
      <<: *backends
      HUBBUB_ROLE: publisher
      HUBBUB_QUERY_TOKEN: development-scrape-token
    networks: {default: {aliases: [publisher-pods]}}

  crowd:
    <<: *hubbub
    # An hour, or it would fill the disk. `docker compose start crowd` gives another.
    command: [demo, --url, "http://gateway:8000", --seconds, "3600"]
    environment:
      HUBBUB_TOKEN: development-producer-token
    depends_on:
      gateway: {condition: service_healthy}

  kafka:
    image: apache/kafka:4.4.0
    env_file: k8s/overlays/dev/kafka.env
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/9092"]
      interval: 5s
      start_period: 120s

  redis:
    image: redis:7.4
    command: [--appendonly, "yes", --maxmemory, 512mb, --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    volumes:
      - ./dashboards/prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ./dashboards/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    configs:
      - {source: scrape-token, target: /etc/prometheus/scrape-token}
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.2.0
    env_file: k8s/overlays/dev/grafana.env
    volumes:
      - ./dashboards/json:/etc/grafana/dashboards:ro
      - ./dashboards/provisioning:/etc/grafana/provisioning:ro
    ports: ["127.0.0.1:3000:3000"]

configs:
  scrape-token:
    content: development-scrape-token

volumes:
  kafka:
  redis:
