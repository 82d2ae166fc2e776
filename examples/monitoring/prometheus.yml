global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: aimpipe
    authorization:
      credentials_file: token # holds the value of AIMPIPE_HTTP_TOKEN
    static_configs:
      - targets: ["127.0.0.1:8080"]
