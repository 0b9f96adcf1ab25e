# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
tests:
- name: denials above 5% fire, but not 4%, nor a trickle
  interval: 1m
  input_series:
  - {series: 'ration_requests_total{job="r", domain="shop", result="allowed"}', values: 0+900x20}
  - {series: 'ration_requests_total{job="r", domain="shop", result="denied"}', values: 0+100x20}
  - {series: 'ration_requests_total{job="r", domain="calm", result="allowed"}', values: 0+960x20}
  - {series: 'ration_requests_total{job="r", domain="calm", result="denied"}', values: 0+40x20}
  - {series: 'ration_requests_total{job="r", domain="idle", result="denied"}', values: 0+1x20}
  alert_rule_test:
  - {alertname: RationDenialsHigh, eval_time: 3m}
  - alertname: RationDenialsHigh
    eval_time: 15m
    exp_alerts:
    - exp_labels: {job: r, domain: shop, severity: warning}
      exp_annotations:
        summary: 10% of requests in shop are denied.
        description: The console shows the most denied keys.

- name: four times the usual traffic fires, but not twice
  interval: 1m
  input_series:
  - {series: 'ration_requests_total{job="r", domain="shop", result="allowed"}', values: 0+600x299 180000+2400x30}
  - {series: 'ration_requests_total{job="r", domain="calm", result="allowed"}', values: 0+600x299 180000+1200x30}
  alert_rule_test:
  - {alertname: RationTrafficSurge, eval_time: 65m}
  - {alertname: RationTrafficSurge, eval_time: 300m}
  - alertname: RationTrafficSurge
    eval_time: 320m
    exp_alerts:
    - exp_labels: {job: r, domain: shop, severity: warning}
      exp_annotations:
        summary: Traffic in shop is 4.0 times its usual level.
        description: The console shows the top consumers.

- name: an outage and a refused reload fire until they are over
  interval: 1m
  input_series:
  - {series: 'ration_redis_up{instance="a"}', values: 1 1 0 0 0 1}
  - {series: 'ration_redis_up{instance="b"}', values: 1 1 1 1 0 1}
  - {series: 'ration_config_stale{instance="a"}', values: 0 0 1 1 1 0}
  - {series: 'ration_config_stale{instance="b"}', values: 0 0 0 0 0 0}
  alert_rule_test:
  - alertname: RationRedisUnreachable
    eval_time: 4m
    exp_alerts:
    - exp_labels: {instance: a, severity: critical}
      exp_annotations:
        summary: a cannot reach Redis.
        description: It is limiting on its outage allowance, so limits are no longer exact.
  - alertname: RationReloadFailed
    eval_time: 4m
    exp_alerts:
    - exp_labels: {instance: a, severity: warning}
      exp_annotations:
        summary: a refused its latest configuration.
        description: The earlier rules stay in force, and a restart would lose them. Its log names the fault.
  - {alertname: RationRedisUnreachable, eval_time: 5m}
  - {alertname: RationReloadFailed, eval_time: 5m}

- name: a refused counter fires for five minutes
  interval: 1m
  input_series:
  - {series: 'ration_counters_refused_total{instance="a"}', values: 0 0 7x10}
  - {series: 'ration_counters_refused_total{instance="b"}', values: 3x12}
  alert_rule_test:
  - alertname: RationMemoryFull
    eval_time: 3m
    exp_alerts:
    - exp_labels: {instance: a, severity: critical}
      exp_annotations:
        summary: a has no room for new counters.
        description: ON_FULL decides for new keys, and by default denies them. Raise COUNTER_MEMORY.
  - {alertname: RationMemoryFull, eval_time: 9m}
