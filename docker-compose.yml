# Both sites on one machine, to try lifeboat out. docs/install.md says how to use it.
name: lifeboat

x-healthcheck: &healthcheck
  interval: 5s
  timeout: 20s
  retries: 5
  start_period: 2m

x-mongo: &mongo
  image: mongo:8.0
  restart: unless-stopped

x-kafka: &kafka
  image: apache/kafka:4.4.0
  restart: unless-stopped
  healthcheck:
    <<: *healthcheck
    test: [CMD, nc, -z, 127.0.0.1, "9092"]

x-kafka-settings: &kafka-settings
  KAFKA_NODE_ID: 1
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
  KAFKA_LOG_DIRS: /var/lib/kafka/data
  KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
  KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
  KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
  KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
  KAFKA_HEAP_OPTS: -Xms256m -Xmx512m

# The volume `state` is the working directory, so files are named without a path.
x-lifeboat: &lifeboat
  build: {context: ., target: lifeboat}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["state:/var/lib/lifeboat:ro"]

x-tools: &tools
  <<: *lifeboat
  build: {context: ., target: tools}
  volumes: ["state:/var/lib/lifeboat"]

x-api: &api
  <<: *lifeboat
  restart: unless-stopped
  command: [api]
  healthcheck:
    <<: *healthcheck
    test: [CMD, curl, -fsS, "http://127.0.0.1:8083/ready"]

x-api-settings: &api-settings
  LIFEBOAT_LISTEN: 0.0.0.0:8083
  LIFEBOAT_CREDENTIALS_FILE: credentials
  LIFEBOAT_PEER_TOKEN_FILE: peer.token

x-worker: &worker
  <<: *lifeboat
  restart: unless-stopped
  healthcheck:
    <<: *healthcheck
    test: [CMD, curl, -fsS, "http://127.0.0.1:8085/ready"]

x-worker-settings: &worker-settings
  LIFEBOAT_API_TOKEN_FILE: worker.token
  LIFEBOAT_METRICS_LISTEN: 0.0.0.0:8085
  LIFEBOAT_METRICS_PUBLIC: "true"

x-prod-worker: &prod-worker
  <<: *worker
  environment: {<<: *worker-settings, LIFEBOAT_API: "http://prod-api:8083"}
  depends_on: {prod-api: {condition: service_healthy}}

x-dr-worker: &dr-worker
  <<: *worker
  environment: {<<: *worker-settings, LIFEBOAT_API: "http://dr-api:8083"}
  depends_on: {dr-api: {condition: service_healthy}}

services:
  # Makes random secrets at the first start. No password is in this file.
  credentials:
    <<: *tools
    command:
      - sh
      - -ec
      - |
        test ! -e credentials || exit 0
        umask 077
        {
          lifeboat credential operator --rights operate,failover 2> operator.token
          lifeboat credential peer --rights operate,failover 2> peer.token
          lifeboat credential worker --rights worker 2> worker.token
          lifeboat credential monitor --rights read 2> monitor.token
        } > credentials.new
        mv credentials.new credentials

  prod-mongo:
    <<: *mongo
    command: [--replSet, prod, --bind_ip_all, --oplogSize, "2048", --wiredTigerCacheSizeGB, "0.5"]
    ports: ["127.0.0.1:27117:27017"]
    volumes: ["prod-mongo:/data/db"]
    healthcheck:
      <<: *healthcheck
      test:
        - CMD
        - mongosh
        - --quiet
        - --eval
        - >-
          try { rs.status() } catch (e) { rs.initiate({_id: "prod", members: [{_id: 0, host: "prod-mongo:27017"}]}) };
          quit(db.hello().isWritablePrimary ? 0 : 1)

  prod-kafka:
    <<: *kafka
    environment:
      <<: *kafka-settings
      CLUSTER_ID: lifeboat-prod-site-00A
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://prod-kafka:9092
    volumes: ["prod-kafka:/var/lib/kafka/data"]

  prod-api:
    <<: *api
    environment:
      <<: *api-settings
      LIFEBOAT_BOOTSTRAP_SERVERS: prod-kafka:9092
      LIFEBOAT_ADVERTISED_URL: http://prod-api:8083
      LIFEBOAT_PEER: http://dr-api:8083
    ports: ["127.0.0.1:8083:8083"]
    depends_on:
      credentials: {condition: service_completed_successfully}
      prod-kafka: {condition: service_healthy}

  dr-mongo:
    <<: *mongo
    command: [--replSet, dr, --bind_ip_all, --oplogSize, "2048", --wiredTigerCacheSizeGB, "0.5"]
    ports: ["127.0.0.1:27118:27017"]
    volumes: ["dr-mongo:/data/db"]
    healthcheck:
      <<: *healthcheck
      test:
        - CMD
        - mongosh
        - --quiet
        - --eval
        - >-
          try { rs.status() } catch (e) { rs.initiate({_id: "dr", members: [{_id: 0, host: "dr-mongo:27017"}]}) };
          quit(db.hello().isWritablePrimary ? 0 : 1)

  dr-kafka:
    <<: *kafka
    environment:
      <<: *kafka-settings
      CLUSTER_ID: lifeboat-dr-site-0000A
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://dr-kafka:9092
    volumes: ["dr-kafka:/var/lib/kafka/data"]

  dr-api:
    <<: *api
    environment:
      <<: *api-settings
      LIFEBOAT_BOOTSTRAP_SERVERS: dr-kafka:9092
      LIFEBOAT_ADVERTISED_URL: http://dr-api:8083
      LIFEBOAT_PEER: http://prod-api:8083
    ports: ["127.0.0.1:8084:8083"]
    depends_on:
      credentials: {condition: service_completed_successfully}
      dr-kafka: {condition: service_healthy}

  prod-source: {<<: *prod-worker, command: [worker, --role, source]}
  dr-mirror: {<<: *dr-worker, command: [worker, --role, mirror]}
  dr-sink: {<<: *dr-worker, command: [worker, --role, sink]}

  # These three idle until a switchover or a failback reverses the stream.
  dr-source: {<<: *dr-worker, command: [worker, --role, source]}
  prod-mirror: {<<: *prod-worker, command: [worker, --role, mirror]}
  prod-sink: {<<: *prod-worker, command: [worker, --role, sink]}

  # Runs the script only once, since after a switchover it would add connectors that point the wrong way.
  connectors:
    <<: *tools
    command:
      - sh
      - -ec
      - |
        test ! -e set-up.done || exit 0
        token=$$(cat operator.token)
        LIFEBOAT_PROD_TOKEN=$$token LIFEBOAT_DR_TOKEN=$$token set-up.sh
        touch set-up.done
    environment:
      PROD_API: http://prod-api:8083
      DR_API: http://dr-api:8083
      PROD_MONGO: mongodb://prod-mongo:27017/
      DR_MONGO: mongodb://dr-mongo:27017/
      PROD_KAFKA: prod-kafka:9092
    depends_on:
      prod-api: {condition: service_healthy}
      dr-api: {condition: service_healthy}
      prod-mongo: {condition: service_healthy}
      dr-mongo: {condition: service_healthy}

  workload:
    <<: *tools
    command: [workload, "mongodb://prod-mongo:27017/"]
    volumes: []
    depends_on:
      connectors: {condition: service_completed_successfully}

  # docker compose run --rm cli status
  cli:
    <<: *lifeboat
    profiles: [cli]
    volumes: ["state:/var/lib/lifeboat"]
    environment:
      LIFEBOAT_PROD: http://prod-api:8083
      LIFEBOAT_DR: http://dr-api:8083
      LIFEBOAT_PROD_TOKEN_FILE: operator.token
      LIFEBOAT_DR_TOKEN_FILE: operator.token

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    user: 65534:65534
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - state:/var/lib/lifeboat:ro
    depends_on:
      credentials: {condition: service_completed_successfully}

  # Anyone on this machine may look. There is no account that could change something.
  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/lifeboat.json
    volumes:
      - ./deploy/compose/grafana-datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./deploy/grafana/lifeboat.json:/etc/grafana/dashboards/lifeboat.json:ro
    depends_on: [prometheus]

volumes:
  state:
  prod-mongo:
  prod-kafka:
  dr-mongo:
  dr-kafka:
