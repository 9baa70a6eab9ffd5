global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: lifeboat-api
    authorization:
      credentials_file: /var/lib/lifeboat/monitor.token
    static_configs:
      - targets: ["prod-api:8083", "dr-api:8083"]

  - job_name: lifeboat-worker
    static_configs:
      - targets: ["prod-source:8085", "prod-mirror:8085", "prod-sink:8085", "dr-source:8085", "dr-mirror:8085", "dr-sink:8085"]
