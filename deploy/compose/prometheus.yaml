global: {scrape_interval: 5s, evaluation_interval: 15s}
rule_files: [alerts.yaml]
scrape_configs:
- job_name: ration
  dns_sd_configs:
  - {names: [ration], type: A, port: 6070, refresh_interval: 5s}
