# For `promtool test rules`. Each case has a series that must fire and a near miss that mustn't.
rule_files: [../../deploy/helm/scrimmage/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a stalled job fires once, however many API replicas export it
    interval: 1m
    input_series:
      - {series: 'scrimmage_job_idle_seconds{job_id="stuck",pod="a"}', values: 0+60x30}
      - {series: 'scrimmage_job_idle_seconds{job_id="stuck",pod="b"}', values: 0+60x30}
      - {series: 'scrimmage_job_idle_seconds{job_id="slow",pod="a"}', values: 0+60x14 0+60x15}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 15m, exp_samples: []}
    alert_rule_test:
      - alertname: ScrimmageJobStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job_id: stuck, severity: warning}
            exp_annotations:
              summary: stuck hasn't advanced for over 15 minutes.
              description: Check the sampler, the env and the job's logs.

  - name: tied groups fire unless a step follows
    interval: 1m
    input_series:
      - {series: 'scrimmage_job_warning{job_id="tied",code="tied_groups"}', values: 1x10}
      - {series: 'scrimmage_job_warning{job_id="recovered",code="tied_groups"}', values: 1 stale}
      - {series: 'scrimmage_job_warning{job_id="other",code="game_error"}', values: 1x10}
    promql_expr_test:
      - expr: count by (alertname, job_id) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: [{labels: '{alertname="ScrimmageNoLearningSignal",job_id="tied"}', value: 1}]

  - name: a lasting gap fires, and neither rounding nor one bad step does
    interval: 1m
    input_series:
      - {series: 'scrimmage_job_logprob_gap{job_id="wrong"}', values: 0.4x10}
      - {series: 'scrimmage_job_logprob_gap{job_id="rounding"}', values: 0.02x10}
      - {series: 'scrimmage_job_logprob_gap{job_id="spike"}', values: 0.02x5 0.4 0.02x4}
    promql_expr_test:
      - expr: count by (alertname, job_id) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="ScrimmageSamplerMismatch",job_id="wrong"}', value: 1}]

  - name: a growing queue fires, and neither a steady one nor a draining batch does
    interval: 5m
    input_series:
      - {series: 'scrimmage_queue_depth{namespace="growing"}', values: 0+1x30}
      - {series: 'scrimmage_queue_depth{namespace="steady"}', values: 20x30}
      - {series: 'scrimmage_queue_depth{namespace="batch"}', values: 0x6 50-1x24}
    promql_expr_test:
      - expr: count by (alertname, namespace) (ALERTS{alertstate="firing"})
        eval_time: 96m
        exp_samples: [{labels: '{alertname="ScrimmageQueueGrowing",namespace="growing"}', value: 1}]

  - name: a silent worker fires, and so does Redis once no replica can use it
    interval: 1m
    input_series:
      - {series: 'scrimmage_last_round_timestamp_seconds{namespace="silent"}', values: 60x10}
      - {series: 'scrimmage_last_round_timestamp_seconds{namespace="sound"}', values: 0+60x10}
      - {series: 'scrimmage_redis_up{namespace="down"}', values: 1 0x9}
      - {series: 'scrimmage_redis_up{namespace="sound",pod="a"}', values: 0x10}
      - {series: 'scrimmage_redis_up{namespace="sound",pod="b"}', values: 1x10}
    promql_expr_test:
      - expr: count by (alertname, namespace) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="ScrimmageWorkerDown",namespace="silent"}', value: 1}
          - {labels: '{alertname="ScrimmageRedisDown",namespace="down"}', value: 1}
