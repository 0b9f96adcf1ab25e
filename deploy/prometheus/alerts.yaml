groups:
- name: ration
  rules:
  - record: job_domain:ration_requests:rate5m
    expr: sum by (job, domain) (rate(ration_requests_total[5m]))

  # A share means little below one request a second.
  - alert: RationDenialsHigh
    expr: |
      sum by (job, domain) (rate(ration_requests_total{result="denied"}[5m]))
        / job_domain:ration_requests:rate5m > 0.05
      and job_domain:ration_requests:rate5m > 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: '{{ $value | humanizePercentage }} of requests in {{ $labels.domain }} are denied.'
      description: The console shows the most denied keys.

  # "Usual" is the mean of the day that ended an hour ago, so a surge is not its own baseline.
  - alert: RationTrafficSurge
    expr: |
      job_domain:ration_requests:rate5m
        / avg_over_time(job_domain:ration_requests:rate5m[1d] offset 1h) >= 3
      and job_domain:ration_requests:rate5m > 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: 'Traffic in {{ $labels.domain }} is {{ $value | printf "%.1f" }} times its usual level.'
      description: The console shows the top consumers.

  - alert: RationRedisUnreachable
    expr: ration_redis_up == 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: '{{ $labels.instance }} cannot reach Redis.'
      description: It is limiting on its outage allowance, so limits are no longer exact.

  - alert: RationReloadFailed
    expr: ration_config_stale == 1
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.instance }} refused its latest configuration.'
      description: The earlier rules stay in force, and a restart would lose them. Its log names the fault.

  - alert: RationMemoryFull
    expr: increase(ration_counters_refused_total[5m]) > 0
    labels: {severity: critical}
    annotations:
      summary: '{{ $labels.instance }} has no room for new counters.'
      description: ON_FULL decides for new keys, and by default denies them. Raise COUNTER_MEMORY.
