# The defaults suit Qwen/Qwen3-1.7B on a cluster with two GPUs: one samples and one trains.
# For a cluster without GPUs, add --values values-cpu.yaml. The guide is docs/how-to/kubernetes.md.
#
# api, worker, beat, env, sampler, trainer, evaluator, userCode and redis each also take these,
# in Kubernetes's form:
#   nodeSelector, tolerations, affinity, priorityClassName, runtimeClassName,
#   podLabels, podAnnotations, extraEnv

image:
  # Required: where scripts/build-images.sh pushed, such as registry.example.com/team.
  registry: ""
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets with the registry's credentials.
  pullSecrets: []
  names:
    api: scrimmage-api
    env: scrimmage-env
    sampler: scrimmage-sampler
    trainer: scrimmage-trainer

# The models on offer. Each gets its own pool of samplers, and a job that names none gets the first.
# `id` is a Hugging Face id, or a folder under /cache. `sampler` overrides the section below:
#   - id: Qwen/Qwen3-8B
#     sampler: {replicas: 2, maxModelLen: 16384}
# `pool` is shared (the default), dedicated (one replica and one job at a time, which may train
# full weights), or none (no sampler pods: each job colocates its own).
# `toolCalls: false` marks a chat template without tools, so that jobs which need them are refused.
models:
  - id: Qwen/Qwen3-1.7B

# Outside models that evaluation jobs may play, and that graders may ask to judge. `keySecret` is a Secret
# whose key `api-key` holds the endpoint's key. Only the trainers of jobs that name it are given it:
#   - {name: gpt, url: "https://api.openai.com/v1", model: gpt-4.1-mini, keySecret: openai}
endpoints: []

# OpenEnv servers that jobs may name as games. docs/reference/openenv.md lists an entry's other keys:
#   - {id: echo, url: "http://echo.envs:8000", description: Repeats what it is sent.}
openenvServers: []

# Datasets, warm-start files and code that users upload.
uploads:
  maxBytes: 1073741824 # 1 GiB
  maxBytesPerOwner: 10737418240 # 10 GiB
  maxFilesPerOwner: 1000
  # How long the API may take to check a job's rows.
  checkSeconds: 600

# Lets jobs bring games and Python graders of their own. Each attempt runs them in a pod of its own, from
# the env's image. Unless runtimeClassName names a sandbox such as gVisor, it shares its node's kernel.
userCode:
  enabled: false
  # All of one job's code together. It travels in a ConfigMap, so this is 900000 at most.
  maxBytes: 900000
  # Processes that run the code in each pod.
  workers: 4
  # Time to load the code and pass conformance, after which the job fails.
  startupSeconds: 600
  runtimeClassName: ""
  # NetworkPolicy egress rules. Without any, the code can reach nothing, not even DNS.
  egress: []
  # All three limits are required.
  resources:
    requests: {cpu: 250m, memory: 512Mi, ephemeral-storage: 100Mi}
    limits: {cpu: 2, memory: 4Gi, ephemeral-storage: 1Gi}

huggingFace:
  # For gated or private models: a Secret whose key `token` holds a Hugging Face token.
  tokenSecret: ""

# Where jobs may report to. They do so with the credentials in trainer.extraEnv and the token above.
reporting:
  # Names as in a job's reporting.report_to, such as [trackio].
  trackers: []
  # The Hugging Face Spaces that a job may name as its reporting.trackio_space_id.
  trackioSpaces: []

auth:
  # A Secret with the keys api-key, sampler-api-key and redis-password (letters and digits only).
  # Left empty, they are generated once and kept. Set it if you deploy through `helm template`.
  existingSecret: ""
  # A Secret whose key `api-keys` holds JSON: [{"name": "team-a", "key": "...", "admin": false}].
  # An entry may have its own max_requests_per_minute, max_gpus, max_adapter_slots and max_priority.
  namedKeysSecret: ""
  # For each key. Beyond it the API answers 429. 0 is no limit.
  maxRequestsPerMinute: 6000

jobs:
  # GPUs that trainers may use together, not counting the samplers'. Further jobs wait in the queue.
  gpus: 1
  maxRunning: 8
  maxQueuedPerOwner: 100
  # What one owner's jobs may hold at once: GPUs, and adapter slots on each pool. null is no limit.
  maxGpusPerOwner: null
  maxAdapterSlotsPerOwner: null
  # The highest priority that a job may ask for.
  maxPriority: 100
  # Finished jobs are deleted, with their files, after this many days. null keeps them.
  retentionDays: null
  # Relaunches in a row without a new checkpoint, after which a job fails.
  maxRetries: 5
  # How long an attempt may wait for a node and its image before it is replaced.
  startTimeoutSeconds: 1800
  # How long a trainer may go without advancing before it is replaced.
  stallTimeoutSeconds: 1800
  # The longest that a job on several nodes may hold some of them while it waits for the others.
  gangTimeoutSeconds: 300
  # The time that a trainer has to write a checkpoint when it is stopped or evicted.
  stopGraceSeconds: 60

# The name under which nodes offer GPUs.
gpuResource: nvidia.com/gpu

# Claims that the chart makes outlive `helm uninstall`. An empty storageClass is the cluster's default.
storage:
  # A bucket for run folders and adapters: s3://BUCKET/PREFIX, gs://... or az://...
  # With it, pods share no volume, and the chart makes neither the `data` nor the `modelCache` claim.
  url: ""
  # How the API, the worker, trainers and samplers get into that bucket. No other pod has any of it.
  access:
    # A Secret whose keys become variables, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
    secret: ""
    # Variables that are no secret, such as {AWS_REGION: eu-west-1}.
    variables: {}
    # For a workload identity, such as {eks.amazonaws.com/role-arn: ...}.
    serviceAccountAnnotations: {}
    # Azure's workload identity also needs {azure.workload.identity/use: "true"}.
    podLabels: {}
    # Samplers only read adapters/. Any of the four keys above replaces its value for them.
    samplers: {}
  # With a bucket: each sampler's and trainer's own room for its model cache and for /tmp,
  # which weights pass through.
  podDisk:
    size: 30Gi
    # Empty, that much of the node's disk is requested. A class gives each pod a volume of its own.
    storageClass: ""
  # Stops the API and the worker, and copies the `data` volume to the bucket. Set it for one upgrade.
  copyVolume: false
  # Without a bucket: run folders and adapters. ReadWriteOnce works only if every pod runs on one node.
  data:
    existingClaim: ""
    storageClass: ""
    accessMode: ReadWriteMany
    size: 100Gi
  # Downloaded models, at /cache in samplers and trainers. Disabled, each pod downloads its own.
  # With a bucket, only an existingClaim is mounted.
  modelCache:
    enabled: true
    existingClaim: ""
    storageClass: ""
    accessMode: ReadWriteMany
    size: 100Gi
  # Redis's append-only file.
  redis:
    existingClaim: ""
    storageClass: ""
    accessMode: ReadWriteOnce
    size: 2Gi

# Every pod's security context. Where the platform assigns ids, set the three of them to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

api:
  replicas: 2
  service:
    type: ClusterIP
    port: 8080
    annotations: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

# Admits jobs, and starts and watches their trainers.
worker:
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 2Gi}

# Tells the workers when to look at the jobs.
beat:
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 512Mi}

env:
  # Ignored while autoscaling is on.
  replicas: 2
  # Processes that play games in each pod.
  workers: 4
  # Needs metrics-server.
  autoscaling:
    enabled: true
    minReplicas: 2
    maxReplicas: 8
    targetCpuPercent: 70
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}

# What each model's pool has, unless the model overrides it.
sampler:
  # Ignored while autoscaling is on.
  replicas: 1
  # vllm, or transformers with the CPU image.
  engine: vllm
  # For each replica. With more than one, vLLM splits the model across them.
  gpus: 1
  # Tokens in an episode. null is the model's own limit.
  maxModelLen: 8192
  # The highest training.lora.rank that a job may ask for.
  maxLoraRank: 64
  # Adapters live at once, over all jobs and chat. A job with default settings takes 4.
  adapterSlots: 8
  # How many of those no job may take. Chat also uses any that running jobs leave free.
  chatSlots: 0
  # Further flags for `vllm serve`, such as [--gpu-memory-utilization, "0.85"].
  extraArgs: []
  # The size of /dev/shm, which counts towards the memory limit.
  sharedMemory: 4Gi
  # Time to download and load the model.
  startupSeconds: 1800
  # A replica stops before its successor starts, so that an upgrade needs no spare GPU.
  # If you have one, swap the two numbers and the pool never shrinks.
  rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  # Needs KEDA, and a Prometheus that scrapes the samplers (monitoring.serviceMonitors).
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 4
    # Requests for each replica. vLLM runs hundreds at once, so few ever wait.
    targetRunningRequests: 64
    targetWaitingRequests: 16
    prometheusUrl: ""
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  resources:
    requests: {cpu: 2, memory: 12Gi}
    limits: {memory: 24Gi}

# Each attempt of a job is one Kubernetes Job, with a pod for each of its resources.nodes. A pod's GPUs
# come from resources.gpus, and the memory below is multiplied by their number. A colocated sampler
# runs inside the first pod. A job may have no more cpu_processes than the cores below: the limit,
# or else the request. A large job starts rollout workers on the requested cores that don't train.
trainer:
  # Labels and annotations of the Job, such as kueue.x-k8s.io/queue-name. In these and in the pods',
  # {name} becomes the Job's name, and {nodes} its number of pods.
  jobLabels: {}
  jobAnnotations: {}
  # A gang scheduler, such as volcano. Empty is the cluster's default scheduler.
  schedulerName: ""
  sharedMemory: 2Gi
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  resources:
    requests: {cpu: 2, memory: 16Gi}
    limits: {memory: 32Gi}

# The pod of an evaluation job, which needs no GPU. It has the trainer's settings, except for those that
# choose a node: nodeSelector, tolerations, affinity and runtimeClassName. Any key here replaces one.
evaluator:
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 8Gi}

# `helm test` runs `scrimmage doctor` for each model, in a pod like a trainer's.
doctor:
  # null is one GPU, or none if jobs.gpus is 0.
  gpus: null
  # Such as [--set, resources.strategy=fsdp].
  extraArgs: []

redis:
  # To use your own Redis instead: a Secret whose key `url` holds its redis:// URL.
  externalUrlSecret: ""
  image: redis:7.4.9-bookworm
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

ingress:
  enabled: false
  className: ""
  host: ""
  # A Secret with the host's certificate. Without TLS, keys cross the network in the clear.
  tlsSecret: ""
  # For ingress-nginx, the chart adds those that let uploads, long replies and streams through.
  annotations: {}

# Lets each pod be reached only by those that need it. Some of vLLM's routes ignore its key.
networkPolicy:
  enabled: true
  # NetworkPolicy peers that may reach the API. Empty allows anyone.
  apiFrom: []
  # Peers that may scrape metrics while monitoring.serviceMonitors is on.
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

# Lets a node drain take one API, worker, env or sampler pod at a time.
disruptionBudgets:
  enabled: true

monitoring:
  # Labels that your Prometheus selects by, such as {release: kube-prometheus-stack}.
  labels: {}
  # This and `alerts` need the Prometheus Operator.
  serviceMonitors:
    enabled: false
    interval: 15s
  alerts:
    enabled: false
  # A ConfigMap with the label by which Grafana's sidecar finds dashboards.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
