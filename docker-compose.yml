# The whole service on one machine, without a GPU: docker compose up --build
# The API's key:  docker compose exec api cat /secrets/api-key
# docs/how-to/compose.md has the settings and the GPU stack.
name: scrimmage

x-server: &server
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-job-service: &job-service
  <<: *server
  # Loads the generated secrets, then runs the service's command.
  entrypoint: [sh, -ec, '. /secrets/variables.sh && exec "$$@"', --]
  depends_on:
    redis: {condition: service_healthy}

x-settings: &settings
  SCRIMMAGE_DATA_DIR: /data
  SCRIMMAGE_ENV_URL: http://env:8001
  SCRIMMAGE_MODELS: >-
    [{"id": "${SCRIMMAGE_MODEL:-HuggingFaceTB/SmolLM2-135M-Instruct}", "sampler_url": "http://sampler:8000",
    "chat_slots": ${SCRIMMAGE_CHAT_SLOTS:-0}}]
  SCRIMMAGE_ENDPOINTS:
  SCRIMMAGE_OPENENV_SERVERS:
  SCRIMMAGE_ALLOW_CODE:
  SCRIMMAGE_MAX_UPLOAD_BYTES:
  SCRIMMAGE_MAX_UPLOAD_BYTES_PER_OWNER:
  SCRIMMAGE_MAX_UPLOADS_PER_OWNER:
  SCRIMMAGE_MAX_CODE_BYTES:
  SCRIMMAGE_MAX_RUNNING_JOBS: ${SCRIMMAGE_MAX_RUNNING_JOBS:-1}
  SCRIMMAGE_MAX_REQUESTS_PER_MINUTE:
  SCRIMMAGE_MAX_GPUS_PER_OWNER:
  SCRIMMAGE_MAX_ADAPTER_SLOTS_PER_OWNER:
  SCRIMMAGE_MAX_PRIORITY:
  SCRIMMAGE_RETENTION_DAYS:
  SCRIMMAGE_TRAINER_CORES:
  SCRIMMAGE_TRACKERS:
  SCRIMMAGE_TRACKIO_SPACES:

x-compute: &compute
  HF_TOKEN:
  OMP_NUM_THREADS: ${SCRIMMAGE_THREADS:-2}

x-checks: &checks
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 5m

x-alive: &alive
  <<: *checks
  test: test -n "$$(find /tmp/alive -mmin -1)"

services:
  secrets:
    build: &api-build {context: ., dockerfile: services/api/Dockerfile}
    network_mode: none
    command: [python, /make_secrets.py, /secrets]
    volumes:
      - secrets:/secrets
      - ./deploy/compose/make_secrets.py:/make_secrets.py:ro

  redis:
    <<: *server
    image: redis:7.4.9-bookworm
    user: "999:999"
    command:
      - sh
      - -c
      - exec redis-server --dir /data --appendonly yes --save '' --requirepass "$$(cat /secrets/redis-password)"
    depends_on:
      secrets: {condition: service_completed_successfully}
    volumes: ["redis:/data", "secrets:/secrets:ro"]
    healthcheck:
      <<: *checks
      test: test "$$(REDISCLI_AUTH=$$(cat /secrets/redis-password) redis-cli ping)" = PONG

  api:
    <<: *job-service
    build: *api-build
    command: [python, -m, scrimmage_api, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *settings
      SCRIMMAGE_API_KEYS:
    ports: ["127.0.0.1:${SCRIMMAGE_PORT:-8080}:8080"]
    volumes: ["data:/data", "adapters:/data/adapters", "secrets:/secrets:ro"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]

  # Trainers run in this container, as the worker's children. So does jobs' own code, if allowed.
  worker:
    <<: *job-service
    build:
      context: .
      dockerfile: services/trainer/Dockerfile
      target: worker
      args: {DEVICE: cpu}
    command: [python, -m, scrimmage_api.worker, --alive-file, /tmp/alive]
    environment:
      <<: [*settings, *compute]
    # The keys of the outside endpoints that jobs may play, or ask to judge.
    env_file: [{path: endpoints.env, required: false}]
    shm_size: 2gb
    volumes: ["data:/data", "adapters:/data/adapters", "model-cache:/cache", "secrets:/secrets:ro"]
    healthcheck: *alive

  beat:
    <<: *job-service
    build: *api-build
    command: [python, -m, scrimmage_api.beat, --alive-file, /tmp/alive]
    environment: *settings
    volumes: ["secrets:/secrets:ro"]
    healthcheck: *alive

  env:
    <<: *server
    build: {context: ., dockerfile: services/env/Dockerfile}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8001/readyz')"]

  sampler:
    <<: *server
    build: {context: ., dockerfile: services/vllm/Dockerfile.cpu}
    entrypoint:
      - sh
      - -ec
      - >-
        SCRIMMAGE_SAMPLER_API_KEY=$$(cat /secrets/sampler-api-key)
        exec python3 -m scrimmage_vllm --adapters-dir /data/adapters --host 0.0.0.0 --port 8000 "$$@"
      - --
    command: ["--model=${SCRIMMAGE_MODEL:-HuggingFaceTB/SmolLM2-135M-Instruct}", --engine=transformers]
    environment: *compute
    depends_on:
      secrets: {condition: service_completed_successfully}
    volumes: ["adapters:/data/adapters:ro", "model-cache:/cache", "secrets:/secrets:ro"]
    healthcheck:
      <<: *checks
      start_period: 30m # its first start downloads the model
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]

  prometheus:
    <<: *server
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/scrimmage/prometheus.yml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:${SCRIMMAGE_PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - prometheus:/prometheus
      - ./deploy/compose/prometheus.yml:/etc/scrimmage/prometheus.yml:ro
      - ./deploy/helm/scrimmage/files:/etc/scrimmage/files:ro
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *server
    image: grafana/grafana:12.4.3
    environment:
      # It shows only what Prometheus does, on loopback, so it has viewers and no accounts.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/scrimmage/files/dashboard.json
    ports: ["127.0.0.1:${SCRIMMAGE_GRAFANA_PORT:-3000}:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/compose/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/compose/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/helm/scrimmage/files:/etc/scrimmage/files:ro
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  adapters:
  data:
  grafana:
  model-cache:
  prometheus:
  redis:
  secrets:
