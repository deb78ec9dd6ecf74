# Laid over values-cpu.yaml: the whole service on a two-core node, with a tiny model.
# It replaces every value of the tutorial's my-values.yaml, which only the first install has.
image: {registry: localhost, tag: test}
models:
  - id: /opt/tiny-model
jobs:
  gpus: 1 # which the node lacks until a test adds it
  maxRunning: 4
storage:
  data: {storageClass: data, accessMode: ReadWriteMany}
  modelCache: {storageClass: model-cache, accessMode: ReadWriteMany}
  redis: {storageClass: redis}
  podDisk: {size: 100Mi}
api:
  replicas: 1
  resources: &small
    requests: {cpu: 10m, memory: 64Mi}
worker:
  resources: *small
  extraEnv:
    - {name: SCRIMMAGE_RETRY_BACKOFF_SECONDS, value: "1"}
env: {replicas: 2, workers: 1, resources: *small}
sampler: {replicas: 2, resources: *small}
trainer:
  resources: *small
  jobLabels: {kueue.x-k8s.io/queue-name: research}
evaluator: {resources: *small}
userCode:
  enabled: true
  workers: 1
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 1Gi}
doctor: {gpus: 0}
redis: {image: "localhost/redis:1"}
