# docker compose -f deploy/compose.yaml up --build
# Your own DOUSE_* settings go in deploy/.env.
# For the moderators' desk, put DOUSE_DESK__ENABLED=true and DOUSE_HTTP__API_KEY there, and add --profile http.
name: douse

x-environment: &environment
  DOUSE_KAFKA__BROKERS: kafka:19092
  DOUSE_REDIS__URL: redis://redis:6379/0
  DOUSE_METRICS__HOST: 0.0.0.0
  DOUSE_METRICS__PORT: "9464"

x-douse: &douse
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  env_file:
    - path: .env
      required: false
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 15s
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - >-
        import os, urllib.request as web;
        web.urlopen("http://127.0.0.1:%s/readyz" % os.environ["DOUSE_METRICS__PORT"])
    interval: 10s
    timeout: 5s
    start_period: 2m

services:
  worker:
    <<: *douse
    command: [worker]
    environment: *environment
    deploy:
      replicas: 2
    depends_on:
      kafka: {condition: service_healthy}
      redis: {condition: service_healthy}

  serve:
    <<: *douse
    profiles: [http]
    command: [serve]
    environment:
      <<: *environment
      DOUSE_HTTP__HOST: 0.0.0.0
      DOUSE_HTTP__PORT: "8080"
      DOUSE_HTTP__API_KEY: ${DOUSE_HTTP__API_KEY:-}
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      redis: {condition: service_healthy}

  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # The worker creates the topics. An early producer would get one with a single partition.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 2m

  redis:
    image: redis:7.4
    restart: unless-stopped
    # A comment's offset is committed once Redis has answered, so its strike must be on disk by then.
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 1m

volumes:
  kafka:
  redis:
