# Every API replica exports the same job and queue series, so each rule takes their maximum.
# `namespace` keeps two installations on one Prometheus apart, and is empty outside Kubernetes.
groups:
  - name: scrimmage
    rules:
      - alert: ScrimmageJobStalled
        expr: max by (namespace, job_id) (scrimmage_job_idle_seconds) > 900
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_id }} hasn't advanced for over 15 minutes."
          description: Check the sampler, the env and the job's logs.

      # A job whose groups all tie takes no steps, so its trainer's warning is the only sign.
      - alert: ScrimmageNoLearningSignal
        expr: max by (namespace, job_id) (scrimmage_job_warning{code="tied_groups"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The groups of {{ $labels.job_id }} keep tying, so it learns nothing."
          description: The warning in the job's events names the cause and the cure.

      - alert: ScrimmageSamplerMismatch
        expr: max by (namespace, job_id) (scrimmage_job_logprob_gap) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The sampler and the trainer of {{ $labels.job_id }} disagree at equal weights."
          description: Check that the sampler serves the same model, unquantised, with our flags.

      - alert: ScrimmageQueueGrowing
        expr: |
          max by (namespace) (scrimmage_queue_depth) >= 5
          and max by (namespace) (deriv(scrimmage_queue_depth[1h])) * 3600 > 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The queue has been growing for over an hour.
          description: A queued job's status_reason says which capacity it waits for.

      - alert: ScrimmageWorkerDown
        expr: time() - max by (namespace) (scrimmage_last_round_timestamp_seconds) > 120
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No worker is reconciling jobs.
          description: Trainers go on, but none is started, retried or stopped. Check the worker and beat.

      - alert: ScrimmageRedisDown
        expr: max by (namespace) (scrimmage_redis_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The API can't use Redis.
          description: Trainers go on, but the API answers 503 and no job is started.
