global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [files/alerts.yaml]

scrape_configs:
  - job_name: scrimmage-api
    static_configs: [{targets: ["api:8080"]}]
  # By DNS, to find every replica after `docker compose up --scale env=N`.
  - job_name: scrimmage-env
    dns_sd_configs: [{names: [env], type: A, port: 8001, refresh_interval: 10s}]
  - job_name: scrimmage-sampler
    static_configs: [{targets: ["sampler:8000"]}]
